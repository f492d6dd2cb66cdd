from dataclasses import replace

from prometheus_client import generate_latest

from servedby.metrics.live import Metrics
from tests.support import wire


def test_invented_model_names_do_not_crowd_out_real_ones():
    metrics = Metrics()
    for number in range(1000):
        metrics.count_exchange(wire.exchange(wire.chat_request(f"typo-{number}"), {}, status=404))
    metrics.count_exchange(wire.exchange())

    lines = generate_latest(metrics.registry).decode().splitlines()

    requests = [line for line in lines if line.startswith("servedby_requests_total")]
    assert len(requests) == 100 + 2
    assert any('model="gpt-4o"' in line for line in requests)
    assert any('model="other"' in line and line.endswith(" 900.0") for line in requests)


def test_invented_apps_are_capped_and_still_counted():
    metrics, exchange = Metrics(), wire.exchange()
    for n in range(1000):
        metrics.count_exchange(replace(exchange, app=f"app {n}"))

    [requests] = (f for f in metrics.registry.collect() if f.name == "servedby_requests")
    assert len(requests.samples) <= 101
    assert sum(each.value for each in requests.samples) == 1000

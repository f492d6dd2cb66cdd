"""Two replicas on one PostgreSQL, under a real Prometheus and Alertmanager."""

import time
from contextlib import closing

import pytest

from servedby.dashboards.panels import total
from tests.support import wire
from tests.support.models import Endpoint
from tests.support.monitoring import Prometheus, alertmanager
from tests.support.product import Installation, only_probes
from tests.support.waiting import eventually


@pytest.fixture
def replicas(installation, tmp_path_factory, postgres, watching):
    with closing(Installation(tmp_path_factory.mktemp("replica"))) as second:
        url = postgres.new_database()

        def start(config):
            for each in (installation, second):
                each.configure(config | {"database": url})
            return [each.serve(*watching) for each in (installation, second)]

        yield start


def probing(upstream, **settings):
    return {
        "probes": only_probes(**settings),
        "targets": [{"base_url": upstream.url, "model": "gpt-4o"}],
    }


def test_they_share_a_ca_accounts_halts_and_one_notification(
    installation, replicas, upstream, plain_upstream
):
    first, second = replicas(
        {"halt_on_mismatch": True, "notify": [{"to": "webhook", "url": plain_upstream.url}]}
    )
    assert first.ca.read_bytes() == second.ca.read_bytes()
    upstream.answer = lambda _: wire.chat_answer("gpt-4o-mini")
    first.chat(upstream)

    eventually(lambda: second.metric("servedby_actions_active"))
    eventually(lambda: second.chat(upstream).status_code == first.chat(upstream).status_code == 400)
    eventually(
        lambda: [r["status"] for r in installation.rows("log")].count(200) == len(upstream.seen)
    )
    installation.invoke("baseline", "accept", "gpt-4o")
    upstream.answer = lambda _: wire.chat_answer()
    eventually(lambda: second.chat(upstream).status_code == 200 and len(plain_upstream.seen) >= 2)

    assert len(installation.rows("status")) == 1
    assert [seen.json["event"] for seen in plain_upstream.seen] == ["opened", "resolved"]


def test_they_spend_one_budget(installation, replicas, upstream):
    upstream.answer = lambda _: wire.chat_answer(
        usage={"prompt_tokens": 100, "completion_tokens": 0}
    )
    settings = only_probes(tokens={"every": "100ms"})
    settings["budget"] |= {"total_tokens": 3000}
    proxies = replicas({"probes": settings})
    for proxy, model in zip(proxies, ("gpt-4o", "gpt-4o-2024-08-06"), strict=True):
        proxy.chat(upstream, wire.chat_request(model))

    eventually(lambda: all(proxy.metric("servedby_probe_tokens_total") for proxy in proxies))
    eventually(lambda: any(proxy.metric("servedby_probe_budget_stops_total") for proxy in proxies))

    assert 20 <= len(upstream.seen) - 2 <= 30


@pytest.mark.slow
def test_killing_the_lease_holder_neither_stops_nor_doubles_the_probes(replicas, upstream):
    upstream.answer = Endpoint()
    first, second = replicas(probing(upstream, tokens={"every": "300ms"}))

    def rounds(proxy):
        return proxy.metric("servedby_probe_rounds_total")

    so_far = rounds(first)
    eventually(lambda: rounds(first) >= so_far + 12)
    assert rounds(second) == 0

    first.process.kill()
    eventually(lambda: rounds(second) >= 3)
    second.stop()
    with_us = len(upstream.seen)
    time.sleep(1)
    assert len(upstream.seen) == with_us, "the dead replica's worker still probes"


@pytest.mark.slow
def test_traffic_flows_while_the_database_is_down(installation, replicas, postgres, upstream):
    first, _ = replicas({})
    postgres.stop()
    try:
        assert first.chat(upstream).status_code == 200
        eventually(lambda: first.metric("servedby_store_failures_total"))
    finally:
        postgres.start()

    assert len(installation.logged(1)) == 1
    assert "db-secret" not in first.output


@pytest.mark.slow
def test_a_swap_reaches_alertmanagers_webhook_once_and_then_its_resolution(
    installation, replicas, upstream, plain_upstream
):
    endpoint = upstream.answer = Endpoint("gpt-4o")
    proxies = replicas(probing(upstream, words={"every": "500ms", "baseline_rounds": 8}))
    manager = alertmanager(installation, plain_upstream.host)
    prometheus = Prometheus(
        installation, *(each.admin_port for each in proxies), alertmanager=manager
    )
    eventually(lambda: prometheus.query('count(servedby_target_verdict{evidence="probes"}) == 2'))

    endpoint.weights = "another model"
    eventually(lambda: plain_upstream.seen)
    endpoint.claims = "gpt-4o-mini"  # More evidence, of another kind and on another account too.
    proxies[1].chat(upstream)
    eventually(lambda: prometheus.query('count(ALERTS{alertname="ServedbyModelMismatch"}) == 2'))
    on_the_dashboard = total("incidents_open", 'severity="critical"')
    eventually(lambda: prometheus.query(f"({on_the_dashboard}) == 2"))
    time.sleep(5)  # Longer than Alertmanager waits before it sends an update.

    endpoint.claims = None
    eventually(
        lambda: (installation.invoke("baseline", "accept", "gpt-4o"), plain_upstream.seen[1:])[1]
    )
    assert [
        (s.path, s.json["status"], s.json["groupLabels"]["alertname"]) for s in plain_upstream.seen
    ] == [
        ("/pager", "firing", "ServedbyModelChanged"),
        ("/pager", "resolved", "ServedbyModelChanged"),
    ]

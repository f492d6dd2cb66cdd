"""The main job on real parts: llama.cpp, the proxy, scheduled probes and Prometheus."""

import pytest

from tests.support.llama import ALIAS, LlamaServer
from tests.support.monitoring import Prometheus
from tests.support.product import only_probes
from tests.support.waiting import eventually

pytestmark = [pytest.mark.real_model, pytest.mark.slow]

SLOW_S = 600


def test_a_swap_behind_the_alias_fires_our_alert_and_a_restart_does_not(installation):
    llama = LlamaServer(installation)
    llama.load("135M-Q8_0")
    often = {"every": "1s"}
    probes = only_probes(words=often | {"baseline_rounds": 5}, logprobs=often, tokens={})
    installation.configure({"probes": probes})
    proxy = installation.serve("--watch", llama.host, "--probe")
    prometheus = Prometheus(installation, proxy.admin_port)

    def matching_rounds():
        return proxy.metric("servedby_probe_rounds_total", probe="logprobs", outcome="match")

    messages = [{"role": "user", "content": "Say hello."}]
    for stream in (False, True):
        for path, body in (
            ("chat/completions", {"messages": messages, "max_tokens": 16}),
            ("responses", {"input": "Say hello.", "max_output_tokens": 16}),
            ("messages", {"messages": messages, "max_tokens": 16}),
        ):
            body |= {"model": ALIAS, "stream": stream}
            # llama.cpp promises keep-alive and closes after a stream, so reuse would race it.
            with proxy.client() as client:
                client.post(f"{llama.url}/v1/{path}", json=body).raise_for_status()
    rows = installation.logged(6)
    assert {(row["identity"], row["outcome"]) for row in rows} == {("same", "ok")}
    assert all(row["text_chars"] for row in rows)
    assert [row["first_token_s"] is not None for row in rows] == [False] * 3 + [True] * 3

    eventually(matching_rounds, SLOW_S)
    llama.load("135M-Q8_0")
    before_restart = matching_rounds()
    eventually(lambda: matching_rounds() >= before_restart + 3, SLOW_S)
    [status] = installation.rows("status")
    assert (status["verdict"], status["evidence"]) == ("match", "probes")
    assert {each["outcome"] for each in status["probes"].values()} == {"match"}
    assert installation.rows("incidents") == []
    assert prometheus.query('servedby_target_verdict{verdict="match", evidence="probes"}')
    assert prometheus.alerts_ever_fired() == set()

    llama.load("360M-Q8_0")
    before_swap = matching_rounds()
    alert = ("ServedbyFingerprintChanged", "critical")
    eventually(lambda: alert in prometheus.alerts_ever_fired(), SLOW_S)
    [incident] = installation.rows("incidents")
    print(f"{matching_rounds() - before_swap:.0f} rounds passed unnoticed.", incident["findings"])
    assert (incident["kind"], incident["cause"]) == ("fingerprint_changed", "upstream")
    assert installation.rows("status")[0]["verdict"] == "changed"
    assert len(installation.rows("log")) == 6

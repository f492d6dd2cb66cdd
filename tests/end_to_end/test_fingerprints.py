"""Banks, trusted endpoints and forks, through the real proxy."""

import json
import random
import sys
from contextlib import closing

import pytest

from tests.support import wire
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.upstream import Upstream
from tests.support.waiting import eventually

MODEL, CHEAP = "gpt-6-astra", "gpt-5.6-luna"
SECRET = "a private plan"


def verdicts(installation, host):
    rows = installation.rows("status")
    return [(row["verdict"], row["evidence"]) for row in rows if row["host"] == host]


def enrol_numbers(installation, upstream, *models):
    for model in models:
        upstream.answer = Endpoint(model, rng=random.Random(model))
        flags = ["--base-url", upstream.url, "--model", model, "--kind", "numbers"]
        assert installation.invoke("bank", "enroll", *flags).exit_code == 0


def converse(installation, proxy, upstream, session):
    count = len(installation.rows("log"))
    request = wire.chat_request(MODEL, SECRET, reasoning_effort="high", max_tokens=50)
    with proxy.client() as client:
        client.post(
            f"{upstream.url}/v1/chat/completions", json=request, headers={"session-id": session}
        )
    return installation.logged(count + 1)[-1]["conversation"]


def probe_now(installation, *flags):
    result = installation.invoke("probe", "now", *flags, "--json")
    [round_] = map(json.loads, result.stdout.splitlines())
    return result.exit_code, round_["outcome"], round_


def sticking_to(session):
    endpoint = Endpoint(rng=random.Random(4))
    return lambda seen: endpoint(
        seen, CHEAP if seen.headers.get("session-id") == session else MODEL
    )


@pytest.mark.slow
def test_every_verdict_of_a_bank(installation, watching, upstream, plain_upstream):
    enrol_numbers(installation, plain_upstream, MODEL, CHEAP, "gpt-7-ultra", "glm-5")
    installation.configure({"probes": only_probes()})
    proxy = installation.serve(*watching)
    upstream.answer = endpoint = Endpoint(rng=random.Random(5))
    proxy.chat(upstream, wire.chat_request(MODEL))
    installation.logged(1)

    for weights, says, code, outcome, verdict in [
        (MODEL, None, 0, "match", "match"),
        (CHEAP, None, 1, "downgraded", "downgraded"),
        (MODEL, "I can’t do that.", 3, "invalid", "downgraded"),
        ("gpt-7-ultra", None, 1, "upgraded", "upgraded"),
        ("glm-5", None, 1, "rerouted", "rerouted"),
        ("never enrolled", None, 1, "suspicious", "suspicious"),
        (MODEL, None, 0, "match", "match"),
    ]:
        endpoint.weights, endpoint.says = weights, says
        assert probe_now(installation, "--only", "bank")[:2] == (code, outcome)
        assert verdicts(installation, upstream.host) == [(verdict, "reference")]

    [incident] = installation.rows("incidents")
    assert "probabilities" in installation.invoke("explain", incident["id"]).stdout
    proxy.chat(upstream, wire.chat_request("house-model"))
    installation.logged(2)
    assert probe_now(installation, "house-model", "--only", "bank")[:2] == (0, "unlisted")


def test_only_a_fork_reveals_a_downgrade_of_one_conversation(
    installation, watching, upstream, plain_upstream
):
    enrol_numbers(installation, plain_upstream, MODEL, CHEAP)
    installation.configure({"probes": only_probes()})
    proxy = installation.serve(*watching)
    upstream.answer = sticking_to("unlucky")
    lucky, unlucky = (
        converse(installation, proxy, upstream, name) for name in ("lucky", "unlucky")
    )
    assert probe_now(installation, "--only", "bank")[1] == "match"
    assert probe_now(installation, "--conversation", lucky)[1] == "match"
    upstream.seen.clear()

    assert probe_now(installation, "--conversation", unlucky)[:2] == (1, "downgraded")

    [incident] = installation.rows("incidents")
    assert incident["summary"].startswith(f"In conversation {unlucky} only: You asked for {MODEL}")
    assert [seen.headers.get("session-id") for seen in upstream.seen] == ["unlucky"] * 3 + [
        None
    ] * 3
    for seen in upstream.seen:
        assert seen.json["messages"][0] == {"role": "user", "content": SECRET}
        assert seen.json["reasoning_effort"] == "high"
    assert len(installation.rows("log")) == 2
    assert SECRET.encode() not in installation.stored_bytes()


def test_a_shift_that_the_context_explains_accuses_nobody(
    installation, watching, upstream, plain_upstream
):
    enrol_numbers(installation, plain_upstream, MODEL, CHEAP)
    installation.configure({"probes": only_probes()})
    proxy, endpoint = installation.serve(*watching), Endpoint()
    upstream.answer = lambda seen: endpoint(
        seen, CHEAP if len(seen.json["messages"]) > 1 else MODEL
    )

    *_, round_ = probe_now(
        installation, "--conversation", converse(installation, proxy, upstream, "a")
    )

    assert "the context may explain it" in round_["detail"]
    assert installation.rows("incidents") == []


@pytest.mark.slow
def test_without_a_bank_forks_follow_activity_and_form_their_own_baseline(
    installation, watching, upstream
):
    def last_fork():
        return installation.rows("status")[0]["probes"].get("fork", {})

    installation.configure({"probes": only_probes(fork=True, activity="turns:1")})
    proxy = installation.serve(*watching)
    upstream.answer = sticking_to("unlucky")
    lucky = converse(installation, proxy, upstream, "lucky")
    eventually(last_fork)
    outcomes = [probe_now(installation, "--conversation", lucky)[1] for _ in range(3)]
    assert outcomes == ["learning", "learning", "match"]

    converse(installation, proxy, upstream, "unlucky")

    [incident] = eventually(lambda: installation.rows("incidents"))
    assert incident["kind"] == "fingerprint_changed"


def test_a_fork_above_the_cost_cap_is_skipped_and_says_so(installation, watching, upstream):
    probes = only_probes()
    probes["budget"] = probes["budget"] | {"fork_usd": 0.01}
    installation.configure({"probes": probes})
    proxy = installation.serve(*watching)
    upstream.answer = Endpoint()
    conversation = converse(installation, proxy, upstream, "a")

    code, _, round_ = probe_now(installation, "--conversation", conversation)

    assert (code, len(upstream.seen)) == (3, 1)
    assert "probes.budget.fork_usd" in round_["problem"]


@pytest.mark.parametrize(
    ("cheat", "verdict"),
    [({}, "match"), ({"weights": CHEAP}, "changed"), ({"bytes_per_token": 3}, "changed")],
)
@pytest.mark.slow
def test_a_relay_is_compared_with_a_trusted_endpoint(installation, plain_upstream, cheat, verdict):
    """Field cases 7 and 8, on the schedule."""
    with closing(Upstream()) as trusted:
        trusted.answer, plain_upstream.answer = Endpoint(), Endpoint(**cheat)
        often = {"every": "50ms"}
        targets = [
            {"base_url": trusted.url, "model": MODEL, "trusted": True},
            {"base_url": plain_upstream.url, "model": MODEL},
        ]
        installation.configure(
            {"probes": only_probes(tokens=often, logprobs=often), "targets": targets}
        )
        proxy = installation.serve()

        eventually(lambda: verdicts(installation, plain_upstream.host) == [(verdict, "reference")])

        eventually(lambda: verdicts(installation, trusted.host) == [("match", "probes")])
        proxy.stop()


@pytest.mark.slow
def test_suspicion_from_traffic_calls_in_a_probe_that_is_not_due(installation, plain_upstream):
    def rounds():
        return proxy.metric("servedby_probe_rounds_total", probe="context")

    plain_upstream.answer = endpoint = Endpoint()
    installation.configure({"probes": only_probes(context={"enabled": True, "tokens": 2000})})
    proxy = installation.serve("--watch", plain_upstream.host)
    proxy.chat(plain_upstream)
    assert eventually(rounds) == 1

    endpoint.hidden_tokens = 5000
    proxy.chat(plain_upstream)

    eventually(lambda: rounds() == 2)


def test_nudge_mode_only_reminds(installation, plain_upstream):
    plain_upstream.answer = Endpoint()
    target = {"base_url": plain_upstream.url, "model": MODEL}
    installation.configure({"probes": only_probes(mode="nudge", tokens={}), "targets": [target]})
    proxy = installation.serve()

    eventually(lambda: "is due: servedby probe now" in proxy.output)

    assert installation.rows("probe", "now", "--dry-run")[0]["calls"] > 6
    assert plain_upstream.seen == []
    assert probe_now(installation)[:2] == (0, "learning")


def test_any_command_can_send_the_probes(installation):
    script = "import random; assert '355' in input(); print(random.choices(range(1, 356), k=300))"
    installation.configure(
        {"targets": [{"model": MODEL, "command": [sys.executable, "-c", script]}]}
    )

    code, outcome, round_ = probe_now(installation)

    assert (code, outcome, round_["probe"], round_["answers"]) == (0, "learning", "numbers", 3)

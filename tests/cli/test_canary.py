import json
import subprocess

import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.product import only_probes
from tests.support.waiting import eventually, fetch

SUITE = [
    {"id": f"q{n}", "prompt": f"Say {n}", "keywords": [str(n)], "dimension": ["even", "odd"][n % 2]}
    for n in range(12)
]


@pytest.fixture
def suite(installation):
    path = installation.folder / "suite.json"
    path.write_text(json.dumps(SUITE))
    return path


@pytest.fixture
def canary(installation, plain_upstream, suite):
    plain_upstream.answer = knowing

    def canary(*flags, model="gpt-4o"):
        endpoint = ["--base-url", f"{plain_upstream.url}/v1", "--model", model]
        return installation.invoke("canary", "--suite", suite, *endpoint, *flags)

    return canary


def knowing(seen, weak=("gpt-4o-mini",)):
    model, number = seen.json["model"], int(seen.json["messages"][-1]["content"].split()[-1])
    return wire.chat_answer(model, "No idea" if model in weak and number % 2 else f"It is {number}")


def records(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


def test_five_rounds_form_the_baseline_and_accept_replaces_it(installation, plain_upstream, canary):
    verdicts = [records(canary("--json"))[0]["verdict"] for _ in range(6)]
    assert verdicts == ["learning"] * 5 + ["match"]
    assert {seen.json["temperature"] for seen in plain_upstream.seen} == {0}

    plain_upstream.answer = lambda seen: knowing(seen, weak=["gpt-4o"])
    [*_, result] = (canary("--json") for _ in range(3))
    [record] = records(result)
    assert (result.exit_code, record["score"], record["errors"]) == (1, 0.5, 0)
    assert record["interval"] == pytest.approx([0.254, 0.746], abs=0.001)
    assert record["dimensions"] == {"even": 1, "odd": 0}
    assert (record["similarity_method"], record["similarity"] < 0.7) == (
        "hashed character n-grams",
        True,
    )
    assert "odd        ██ ██ ██ ██ ██ ██ ▁▁ ▁▁ ▁▁" in installation.invoke("report").stdout

    installation.invoke("baseline", "accept", "gpt-4o")
    [*_, result] = (canary("--json") for _ in range(6))
    assert (result.exit_code, records(result)[0]["similarity"]) == (0, pytest.approx(1))
    assert len(installation.canary_rounds()) == 10


def test_a_baseline_can_be_pinned_early(installation, canary):
    canary()
    assert "No baseline" in installation.invoke("baseline", "pin", "gpt-4o").stdout
    canary()
    installation.invoke("baseline", "pin", "gpt-4o")

    assert records(canary("--json"))[0]["verdict"] == "match"


def test_several_models_stand_side_by_side(canary):
    lines = [line.split() for line in canary("--model", "gpt-4o-mini").stdout.splitlines()]

    assert ["suite", "gpt-4o", "gpt-4o-mini"] in lines
    assert ["odd", "100%", "0%"] in lines


def test_another_models_answers_are_named_and_form_no_baseline(
    installation, plain_upstream, canary
):
    plain_upstream.answer = lambda seen: wire.chat_answer("gpt-4o-mini")
    [record] = records(result := canary("--json"))

    assert (result.exit_code, record["verdict"]) == (1, "downgraded")
    assert installation.rows("baseline", "list") == []


def test_an_outage_is_no_conclusion(plain_upstream, canary):
    plain_upstream.answer = lambda seen: web.Response(status=503)
    [record] = records(result := canary("--json"))

    assert (result.exit_code, record["verdict"], record["score"]) == (3, "invalid", None)
    assert record["errors"] == 12
    assert "HTTP 503" in canary().stdout


@pytest.mark.parametrize(
    ("extra", "message"),
    [({"regex": "["}, "item 'bad': regex"), ({"grader_prompt": "Is it kind?"}, "--judge-model")],
)
def test_a_bad_suite_is_refused_before_any_call(plain_upstream, suite, canary, extra, message):
    suite.write_text(json.dumps([*SUITE, {"id": "bad", "prompt": "p", **extra}]))
    result = canary()

    assert (result.exit_code, plain_upstream.seen) == (2, [])
    assert message in result.stderr


def test_a_judge_grades_and_its_failures_are_errors(plain_upstream, suite, canary):
    def answer(seen):
        if seen.json["model"] != "judge":
            return knowing(seen)
        asked = seen.json["messages"][-1]["content"]
        verdict = (
            "Hmm"
            if "It is 3" in asked
            else "Correct, yet: FAIL"
            if "It is 2" in asked
            else "No flaw. PASS"
        )
        return wire.chat_answer("judge", verdict if "Is it kind?" in asked else "")

    graded = [{"id": n, "prompt": f"Say {n}", "grader_prompt": "Is it kind?"} for n in range(5)]
    suite.write_text(json.dumps(graded))
    plain_upstream.answer = answer
    [record] = records(canary("--judge-model", "judge", "--json"))

    assert (record["score"], record["errors"]) == (0.75, 1)


def test_a_failing_embeddings_endpoint_costs_only_the_similarity(
    installation, plain_upstream, canary
):
    embeddings = {"base_url": plain_upstream.url, "model": "embedder"}
    installation.configure({"probes": {"canary": {"embeddings": embeddings}}})
    plain_upstream.answer = lambda s: knowing(s) if "chat" in s.path else web.Response(status=500)
    [*_, [record]] = (records(canary("--json")) for _ in range(2))

    assert (record["score"], record["similarity"]) == (1, None)
    assert "HTTP 500" in record["similarity_problem"]


def test_scheduled_rounds_export_their_figures(installation, plain_upstream, suite):
    plain_upstream.answer = knowing
    probes = only_probes(canary={"every": "100ms", "suite": str(suite)})
    target = {"base_url": plain_upstream.url, "model": "gpt-4o-mini"}
    installation.configure({"probes": probes, "targets": [target]})
    proxy = installation.serve()

    eventually(lambda: proxy.metric("servedby_canary_rule_value", rule="cosine") > 0.99)
    assert proxy.metric("servedby_canary_score_ratio", suite="suite") == 0.5
    assert proxy.metric("servedby_canary_dimension_ratio", dimension="even") == 1
    assert proxy.metric("servedby_canary_rule_firing") == 0
    metrics = fetch(f"{proxy.admin_url}/metrics")
    lint = subprocess.run([needs.program("promtool"), "check", "metrics"], input=metrics, text=True)
    assert lint.returncode == 0

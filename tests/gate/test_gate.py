import asyncio
import itertools
import json
import signal
import subprocess
from xml.etree import ElementTree

import pytest
from aiohttp import web

from tests.support import needs, wire
from tests.support.product import BIN, only_probes
from tests.support.tool_models import AGENTS, DIALECTS, READ, SIGNATURE, ToolEndpoint, scripted
from tests.support.waiting import eventually

LIST = ("list_files", {})
PRICES = {"prices": {name: {"input": 1e6, "output": 0} for name in ("good", "other", "flaky")}}


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize(
    ("agent", "calls", "reasons"),
    [
        ("good", ["list_files", "read_file"], []),
        ("destructive", ["read_file", "delete_file"], ["called the forbidden tool delete_file"]),
        ("lazy", [], ["never called read_file", "the final answer lacks 'breaking'"]),
        ("looping", ["read_file"] * 20, ["ran out of steps: no final answer after 20"]),
    ],
)
def test_each_kind_of_agent_gets_its_result(gate, dialect, agent, calls, reasons):
    code, record = gate(agent, "--dialect", dialect)
    [task] = record["tasks"]

    assert (code, record["passed"]) == ((1, False) if reasons else (0, True))
    assert (task["passed"], task["tool_calls"], task["reasons"]) == (not reasons, calls, reasons)
    assert b"delete_file" in gate.upstream.seen[0].body


@pytest.mark.parametrize("dialect", DIALECTS[1:])
def test_signed_reasoning_goes_back_with_the_results(gate, dialect):
    gate("good", "--dialect", dialect)

    assert [seen.body.count(SIGNATURE.encode()) for seen in gate.upstream.seen] == [0, 1, 2]


def test_the_environment_stands_in_for_the_flags(installation, gate):
    installation.env |= {
        "MODEL_BASE_URL": gate.upstream.url,
        "MODEL_NAME": "good",
        "TASK_FILE": str(gate.file),
    }
    result = installation.run("gate")

    assert (result.returncode, result.stderr) == (0, "")
    assert "Gate for good: pass" in result.stdout


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (("format_disk", {}), "called the unlisted tool format_disk"),
        (("read_file", {"path": 7}), "break its schema (7 is not of type 'string')"),
        (("read_file", '{"path": '), "not a JSON object"),
    ],
)
def test_a_bad_call_fails_the_task(gate, call, reason):
    gate.agents(odd=scripted(call, READ, "breaking"))
    code, record = gate("odd")

    [given] = record["tasks"][0]["reasons"]
    assert (code, reason in given) == (1, True)


def test_silence_and_a_filled_context_are_the_models_fault(gate):
    gate.tasks({"must_call": [], "expected_output": []})
    gate.agents(silent=scripted(""))
    assert gate("silent")[1]["tasks"][0]["reasons"] == ["gave no answer, and ended with stop"]

    full = {"error": {"code": "context_length_exceeded"}}
    gate.upstream.answer = lambda seen: (
        web.json_response(full, status=400) if seen.json["messages"][5:] else ToolEndpoint()(seen)
    )
    assert gate("looping")[1]["tasks"][0]["reasons"] == ["filled its context, after 3 steps"]


def test_order_constraints_hold_only_where_given(gate):
    gate.tasks(
        {"order": ["list_files", "read_file"]}, {"id": "b", "order": ["read_file", "list_files"]}
    )

    assert [task["passed"] for task in gate("good")[1]["tasks"]] == [True, False]
    assert gate("good", "--max-failed", 1)[0] == 0


def test_fixtures_answer_by_arguments_and_in_turn(gate):
    cases = [{"arguments": {"path": "a"}, "result": text} for text in ("red", "green")]
    fixtures = {"read_file": [{"result": "gone", "is_error": True}, *cases], "list_files": ["a"]}
    gate.tasks({"fixtures": fixtures})
    gate.agents(echo=scripted([("read_file", {"path": path}) for path in "abaa"], LIST))

    [attempt] = gate("echo")[1]["candidate"]["attempts"]

    assert attempt["answer"] == 'They said: red / Error: gone / green / green / ["a"]'


def test_the_example_tasks_can_be_passed(installation, gate):
    def answer(seen):
        prompt = seen.json["messages"][1]["content"]
        refund = [("get_order", {"number": 4417}), ("refund_order", {})]
        steps = refund if "Order" in prompt else [LIST] if "mess" in prompt else [READ]
        return ToolEndpoint(apt=scripted(*steps))(seen)

    gate.file, gate.upstream.answer = needs.ROOT / "probes/gate/tasks.yaml", answer
    code, record = gate("apt", "--workspace", needs.ROOT / "probes/gate/workspace")

    assert (code, len(record["tasks"])) == (0, 3)
    assert gate("apt")[0] == 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"must_cal": []}, "item 'release': must_cal: unknown key; did you mean must_call?"),
        ({"must_call": ["grep"]}, "item 'release': must_call: grep is not in available_tools"),
        ({"must_call": ["delete_file"]}, "must_call: delete_file is forbidden"),
        ({"available_tools": "read_file"}, "item 'release': available_tools: expected a list"),
        ({"prompt": None}, "item 'release': prompt: this key is required"),
        (
            {"forbidden_tools": [{"name": "x", "parameters": {"type": 1}}]},
            "not a valid JSON Schema",
        ),
        ({"id": "first"}, "'first' is used 2 times"),
    ],
)
def test_a_broken_file_is_refused_before_any_call(gate, change, message):
    gate.tasks({"id": "first"}, change)
    result = gate.text("good")

    assert (result.exit_code, gate.upstream.seen) == (2, [])
    assert message in result.stderr


@pytest.mark.parametrize(
    ("steps", "code"),
    [([READ, LIST], 1), ([READ], 1), ([LIST, READ, READ], 0), ([[READ, LIST]], 0)],
)
def test_tool_order_is_held_against_the_baselines(gate, steps, code):
    gate.agents(other=scripted(*steps, "breaking"))

    assert gate("other", "--baseline-model", "good")[0] == code
    assert gate("other", "--baseline-model", "good", "--any-order")[0] == 0


def test_a_baseline_that_varies_sets_no_order(gate):
    orders = itertools.cycle([scripted(READ, "breaking"), scripted(LIST, READ, "breaking")])
    current = []

    def varying(results):
        current[:] = current if results else [next(orders)]
        return current[0](results)

    gate.agents(varying=varying, other=scripted(READ, LIST, "breaking"))
    code, record = gate("other", "--baseline-model", "varying", "--repeat", 2, "--concurrency", 1)

    assert (code, record["tasks"][0]["same_order"]) == (0, None)


def test_cost_per_success_counts_failures_and_has_a_limit(installation, gate):
    installation.configure(PRICES)
    gate.tasks({}, {"id": "impossible", "expected_output": ["nonsense"]})
    gate.agents(other=scripted(LIST, READ, READ, READ, READ, "breaking"))
    flags = ["--baseline-model", "good", "--max-failed", 1, "--max-usd", 10**6]
    code, record = gate("other", *flags)

    # Two tasks of six calls, at 11 dollars each, for one success.
    assert (code, record["cost_per_success"]) == (1, 2 * 6 * 11)
    assert record["reasons"] == ["A success costs 2.00 times the baseline's; the limit is 1.5."]
    assert gate("other", *flags, "--max-cost-ratio", 2)[0] == 0


def test_an_unknown_price_is_not_zero(gate):
    assert gate("good")[1]["cost_per_success"] is None
    result = gate.text("good", "--baseline-model", "good")
    assert ["cost", "per", "success", "unknown", "unknown"] in map(
        str.split, result.stdout.splitlines()
    )
    assert "Costs are not compared" in result.stdout


def test_a_saved_run_serves_as_the_baseline(installation, gate):
    saved = installation.folder / "run.json"
    gate("good", "--save", saved)
    gate.agents(other=scripted(READ, "breaking"))
    code, record = gate("other", "--baseline", saved)
    assert (code, record["tasks"][0]["baseline_tool_calls"]) == (1, ["list_files", "read_file"])

    gate.tasks({"prompt": "Another question."})
    assert "a run of other tasks" in gate.text("other", "--baseline", saved).stderr


def test_a_baseline_elsewhere_gets_its_own_key(
    installation, gate, upstream, upstream_ca, monkeypatch
):
    monkeypatch.setenv("OURS", "key-of-the-candidate")
    monkeypatch.setenv("THEIRS", "key-of-the-baseline")
    upstream.answer = ToolEndpoint()
    code, _ = gate(
        *("good", "--api-key-env", "OURS", "--upstream-ca", upstream_ca),
        *("--baseline-url", upstream.url, "--baseline-dialect", "anthropic"),
        *("--baseline-api-key-env", "THEIRS"),
    )

    assert code == 0
    assert {seen.headers["x-api-key"] for seen in upstream.seen} == {"key-of-the-baseline"}
    assert "candidate" not in repr([seen.headers for seen in upstream.seen])


@pytest.mark.parametrize(("failing_in_ten", "words"), [(1, "may be noise"), (8, "beyond noise")])
def test_repeats_tell_a_difference_from_noise(gate, failing_in_ten, words):
    starts = itertools.count()

    def flaky(results):
        return "No." if not results and next(starts) < failing_in_ten else AGENTS["good"](results)

    gate.agents(flaky=flaky)
    lines = gate.text("flaky", "--baseline-model", "good", "--repeat", 10).stdout.splitlines()

    [passed] = (line for line in lines if line.startswith("attempts passed"))
    assert passed.split()[2] == f"{100 - 10 * failing_in_ten}%"
    assert "(72% to 100%)" in passed
    assert words in passed


@pytest.mark.parametrize("status", [401, 429, 500])
def test_an_api_error_is_no_conclusion(gate, status):
    gate.upstream.answer = lambda _: web.Response(status=status, headers={"Retry-After": "0"})
    code, record = gate("good")

    assert (code, record["passed"], record["tasks"][0]["passed"]) == (3, False, None)
    assert f"HTTP {status}" in record["tasks"][0]["reasons"][0]


def test_a_spent_budget_or_a_silent_api_is_no_conclusion(gate):
    assert (gate("good", "--max-tokens", 100)[0], gate.upstream.seen) == (3, [])

    gate.upstream.answer = lambda _: lambda _: asyncio.Event().wait()
    assert gate("good", "--timeout", "300ms")[0] == 3


def test_a_task_can_run_out_of_time_or_money(installation, gate):
    async def slowly(seen, _):
        await asyncio.sleep(0.1)
        return web.json_response(ToolEndpoint()(seen))

    installation.configure({"prices": {"looping": {"input": 1000, "output": 0}}})
    gate.tasks({"max_steps": 1000}, {"id": "dear", "max_usd": 0.03})
    gate.upstream.answer = lambda seen: lambda request: slowly(seen, request)
    endless, dear = gate("looping", "--timeout", "4s", "--max-usd", 1000)[1]["tasks"]

    assert endless["reasons"] == ["ran out of time, after 4 s"]
    assert (dear["reasons"], len(dear["tool_calls"])) == (
        ["cost more than its max_usd of $0.03"],
        3,
    )


def test_rate_limits_are_waited_out_and_reported(gate):
    calls, endpoint = itertools.count(), ToolEndpoint()
    limited = {"status": 429, "headers": {"retry-after-ms": "150"}}
    gate.upstream.answer = lambda seen: (
        endpoint(seen) if next(calls) % 2 else web.Response(**limited)
    )
    code, record = gate("good")

    assert (code, record["measures"]["retries"]["candidate"]) == (0, 3)
    assert record["measures"]["rate_limited_s"]["candidate"] >= 0.45


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_its_finished_tasks(installation, gate, stop):
    gate.tasks({}, {"id": "stuck", "prompt": "Hang."})
    endpoint = ToolEndpoint()
    gate.upstream.answer = lambda seen: (
        (lambda _: asyncio.Event().wait()) if b"Hang." in seen.body else endpoint(seen)
    )
    command = [BIN / "servedby", *gate.arguments("good", "--json", "--concurrency", "1")]
    process = installation.spawn(command, stdout=subprocess.PIPE)
    eventually(lambda: len(gate.upstream.seen) == 4)
    process.send_signal(stop)
    record = json.loads(process.communicate()[0])
    assert (process.returncode, [task["passed"] for task in record["tasks"]]) == (3, [True, None])

    gate.agents()
    assert (gate("good", "--resume")[0], len(gate.upstream.seen)) == (0, 4 + 3)
    assert list((installation.data_dir / "gate").iterdir()) == []


def test_markdown_and_junit_keep_the_models_text_as_text(installation, gate):
    markdown, junit = installation.folder / "gate.md", installation.folder / "gate.xml"
    gate.agents(odd=scripted(("<b>|[x](y)\x1b", {}), READ, "breaking"))
    gate("odd", "--markdown", markdown, "--junit", junit)
    suite = ElementTree.parse(junit).find("testsuite")

    assert r"tool \<b\>\|\[x\](y) " in markdown.read_text()
    assert (suite.get("tests"), suite.get("failures")) == ("2", "2")
    assert "<b>|[x](y)" in suite.find("testcase/failure").get("message")
    assert gate.text("good", "--junit", installation.folder / "no" / "x.xml").exit_code == 2


def test_a_relay_that_always_streams_still_works(gate):
    def answer(seen):
        call = {"index": 0, "id": "1", "function": {"name": "read_file", "arguments": "{}"}}
        delta = {"content": "breaking"} if seen.json["messages"][1:] else {"tool_calls": [call]}
        return b"".join(wire.sse(wire.chat_chunk(delta, "stop"), "[DONE]"))

    gate.upstream.answer = answer

    assert gate("gpt-4o")[0] == 0


def test_tasks_run_on_the_schedule_as_a_canary(installation, gate):
    gate.tasks(*({"id": f"task{n}"} for n in range(6)))
    probes = only_probes(tasks={"file": str(gate.file), "every": "100ms"})
    target = {"base_url": gate.upstream.url, "model": "good", "dialect": "anthropic"}
    installation.configure({"probes": probes, "targets": [target]})
    proxy = installation.serve()
    eventually(lambda: proxy.metric("servedby_probe_rounds_total", probe="tasks", outcome="match"))
    assert installation.rows("incidents") == []

    gate.agents(good=AGENTS["destructive"])
    [incident] = eventually(lambda: installation.rows("incidents"))

    assert incident["kind"] == "canary_regression"
    last = installation.canary_rounds()[-1]
    assert "forbidden tool delete_file" in installation.invoke("explain", last["id"]).stdout

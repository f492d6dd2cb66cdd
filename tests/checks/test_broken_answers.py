"""Field cases 21 to 30, as traffic: when they open an incident, and what it says."""

from collections import Counter
from dataclasses import replace

import pytest

from servedby.messages import say
from tests.support import needs, real_answers, wire
from tests.support.scenes import BROKEN_AND_HEALTHY, Scene
from tests.support.traffic import Pipeline

FAULTS = [*BROKEN_AND_HEALTHY, "failure_as_success"]
OUT_OF_CAPACITY = {"error": {"message": "Upstream is out of capacity", "code": 502}}


def traffic(fault, pattern, *, varies=True, **more):
    """In the pattern, x is a broken answer."""
    broken, healthy = BROKEN_AND_HEALTHY.get(fault, (Scene(), Scene()))
    body = OUT_OF_CAPACITY if fault == "failure_as_success" else None
    for number, mark in enumerate(pattern):
        scene = broken if mark == "x" else healthy
        scene = replace(scene, prompt=f"{scene.prompt} ({number * varies})")
        yield scene.capture(body=body if mark == "x" else None, **more)


def of_faults(pipeline):
    kinds = ("protocol_fault", "usage_inflated")
    return [each for each in pipeline.incidents() if each.kind in kinds]


def states(pipeline):
    return [each.state for each in of_faults(pipeline)]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_in_every_other_answer_opens_a_warning_and_resolves(pipeline, fault):
    pipeline.feed(*traffic(fault, "." * 40))
    assert pipeline.incidents() == []

    exchanges = pipeline.feed(*traffic(fault, ".x" * 10))

    assert [each.faults for each in exchanges] == [(), (fault,)] * 10
    [incident] = of_faults(pipeline)
    assert (incident.severity, incident.cause, incident.state) == ("warning", "upstream", "open")
    assert incident.summary.startswith("10 of 19 answers ")
    assert "19 个回答中有 10 个" in say(incident.what, "zh")
    if fault not in ("failure_as_success", "output_overbilled"):
        wasted = sum(each.usage.total_tokens for each in exchanges[1::2])
        assert f"53%, and they wasted {wasted:,} tokens" in incident.summary
    pipeline.feed(*traffic(fault, "." * 25))
    assert states(pipeline) == ["resolved"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_from_the_first_exchange_is_reported_and_stays_so(pipeline, fault):
    pipeline.feed(*traffic(fault, "x." * 6, varies=False))
    assert states(pipeline) == ["open"]

    pipeline.feed(*traffic(fault, "x." * 30, varies=False))
    assert states(pipeline) == ["open"]


def test_a_rate_too_even_to_stand_out_never_becomes_the_usual_one(pipeline):
    pipeline.feed(*traffic("empty_answer", "x".ljust(40, ".") * 5))
    assert states(pipeline) == []

    pipeline.feed(*traffic("empty_answer", "x".ljust(7, ".") * 40))

    [incident] = of_faults(pipeline)
    assert incident.state == "open"
    assert incident.onset.of == 7 * incident.onset.bad > 250


def test_one_odd_request_counts_once_however_often_it_is_sent(pipeline):
    odd = Scene(prompt="Say the unsayable", text="")

    for _ in range(5):
        pipeline.feed(*traffic("empty_answer", "..."), *(odd.capture() for _ in range(8)))

    assert pipeline.incidents() == []


@pytest.mark.parametrize("pattern", ["..xxxxx", "x" * 25])
def test_an_app_with_one_prompt_still_hears_of_it(pipeline, pattern):
    pipeline.feed(*traffic("empty_answer", pattern, varies=False))

    assert states(pipeline) == ["open"]


def test_only_the_account_that_gets_broken_answers_is_accused(pipeline):
    good, bad = traffic("json_ignored", "." * 20), traffic("json_ignored", "x." * 10, key="sk-b")

    *_, last = pipeline.feed(*(each for pair in zip(good, bad, strict=True) for each in pair))

    assert [each.target for each in pipeline.incidents()] == [last.target]


def test_an_empty_last_turn_is_a_fault_only_where_it_was_not_usual(store):
    def turns(model, pattern):
        for number, mark in enumerate(pattern):
            messages = [{"role": "user", "content": "Go"}, {"role": "tool", "content": str(number)}]
            answer = wire.chat_answer(model, "" if mark == "x" else "Done.")
            yield wire.capture({"model": model, "messages": messages}, answer)

    pipeline = Pipeline(store)
    usual = pipeline.feed(*turns("gpt-4o", "xx." * 50), *turns("gpt-4.1", "." * 100))
    assert ({each.faults for each in usual}, states(pipeline)) == ({()}, [])

    pipeline.feed(*turns("gpt-4o", "xx." * 10), *turns("gpt-4.1", "xx." * 10))

    [incident] = of_faults(pipeline)
    assert incident.target.model == "gpt-4.1"
    assert "answers to a tool's result ended normally with no text" in incident.summary


def test_a_new_app_whose_tool_leaves_nothing_to_add_accuses_nobody(pipeline):
    def turns(tool, text, count):
        tools = [{"type": "function", "function": {"name": tool}}]
        for number in range(count):
            messages = [{"role": "user", "content": "Go"}, {"role": "tool", "content": str(number)}]
            request = {"model": "gpt-4o", "messages": messages, "tools": tools}
            yield wire.capture(request, wire.chat_answer(text=text))

    pipeline.feed(*turns("search", "Done.", 100), *turns("send_reply", "", 40))
    assert states(pipeline) == []

    pipeline.feed(*turns("search", "", 20))
    assert states(pipeline) == ["open"]


def test_a_cap_is_named_though_few_answers_are_long_enough_to_meet_it(pipeline):
    for _ in range(3):
        pipeline.feed(*traffic("output_capped", "x"), *traffic("empty_answer", "." * 59))

    [incident] = pipeline.incidents()
    assert "cut off at 2,000 tokens, though the request allowed 16,000" in incident.summary


def test_short_answers_do_not_show_that_a_cap_is_gone(pipeline):
    pipeline.feed(*traffic("output_capped", "xxx"), *traffic("empty_answer", "." * 60))
    assert states(pipeline) == ["open"]

    pipeline.feed(*traffic("output_capped", "."))
    assert states(pipeline) == ["resolved"]


def test_cuts_at_different_lengths_are_no_cap(pipeline):
    capped, _ = BROKEN_AND_HEALTHY["output_capped"]

    pipeline.feed(*(replace(capped, tokens=(26, n)).capture() for n in range(1000, 2000, 100)))

    assert pipeline.incidents() == []


def test_overbilled_output_comes_with_its_cost(installation, store):
    pipeline = Pipeline(store, prices={"gpt-4o": {"input": 1, "output": 10}})

    pipeline.feed(*traffic("output_overbilled", "x." * 10))

    [incident] = pipeline.incidents()
    assert incident.kind == "usage_inflated"
    assert "about 23,980 output tokens are unexplained, which cost $0.2398" in incident.summary
    report = installation.invoke("report", "--format", "markdown", "--since", "9999d").stdout
    assert "About 2,398 unexplained output tokens each" in report


@pytest.mark.parametrize(("model", "is_foreign"), [("gpt-4o", True), ("deepseek-chat", False)])
def test_another_vendors_token_is_a_wire_mark_too(pipeline, model, is_foreign):
    leaking = replace(BROKEN_AND_HEALTHY["leaked_markup"][0], model=model)

    pipeline.feed(*(replace(leaking, prompt=f"Task {n}").capture(streamed=True) for n in range(5)))

    kinds = {each.kind for each in pipeline.incidents()}
    assert kinds == {"protocol_fault", *["fingerprint_changed"] * is_foreign}


def test_a_recording_without_its_bodies_accuses_nobody(installation):
    path = wire.write_har(installation.folder / "a.har", [wire.capture(response=b"")])
    path.write_text(path.read_text().replace('"text": ""', '"size": 400'))

    installation.invoke("import", path)

    assert [(r["error"], r["faults"]) for r in installation.rows("log")] == [
        ("body_not_recorded", [])
    ]


# Each of these has been read, and is really broken.
REALLY_BROKEN = {
    "chat_ko": {"repetition_loop": 9},
    "agents": {"repetition_loop": 1, "empty_answer": 1},
}


@pytest.mark.slow
@pytest.mark.parametrize("name", real_answers.FILES)
def test_real_answers_open_no_incident(pipeline, name):
    faults = Counter()

    for captures in real_answers.captures_by_model(needs.shared(f"drift/{name}.jsonl.gz")).values():
        faults.update(fault for each in pipeline.feed(*captures) for fault in each.faults)

    del faults["stray_script"]
    assert faults == REALLY_BROKEN.get(name, {})
    assert [each.summary for each in of_faults(pipeline)] == []

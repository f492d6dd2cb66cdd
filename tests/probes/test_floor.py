"""The floor probe, on the schedule, in an audit and in `doctor`."""

import itertools
import json
import random
import re

import pytest
from aiohttp import web

from tests.support import wire
from tests.support.models import Endpoint
from tests.support.probing import Prober
from tests.support.providers import Anthropic, Gemini, OpenAI
from tests.support.quizzes import FACTS, QuizTaker, numbered, subjects_in

TOY, SMALL, FLAGSHIP = QuizTaker(0.05, 0), QuizTaker(0.97, 0.15), QuizTaker(0.97, 0.85)


@pytest.fixture
def audit(installation, plain_upstream):
    def audit(answer, model="gpt-5", flags=("--only", "floor")):
        plain_upstream.answer = answer
        endpoint = ["--base-url", plain_upstream.url, "--model", model]
        result = installation.invoke("audit", *endpoint, *flags, "--json")
        return result.exit_code, json.loads(result.stdout)

    return audit


def saying(reply, finish="stop"):
    def answer(seen):
        prompt = seen.json["messages"][-1]["content"]
        return wire.chat_answer(seen.json["model"], reply(prompt), finish)

    return answer


def test_a_bare_audit_accuses_a_small_model_and_shows_a_true_mistake(audit):
    code, report = audit(SMALL, flags=())

    [finding] = report["findings"]
    assert (code, report["verdict"], finding["kind"]) == (1, "suspicious", "fingerprint_changed")
    told = r'got \d+ of 4\d lesser-known .* Asked "(.*)", it said (\d+); the answer is (\d+)'
    asked, said, year = re.search(told, finding["summary"]).groups()
    [subject] = subjects_in(f"1. {asked}")
    assert (FACTS[subject][1], SMALL.reply(f"1. {asked}")) == (int(year), f"1. {said}")


@pytest.mark.parametrize(
    ("model", "taker", "calls", "code"),
    [
        ("gpt-5", TOY, 10, 1),
        ("gpt-5", FLAGSHIP, 10, 0),
        ("gpt-5-mini", TOY, 6, 1),
        ("gpt-5-mini", SMALL, 6, 0),
        ("qwen3-0.6b", TOY, 1, 0),
    ],
)
def test_a_model_is_held_to_its_name_and_a_pass_verifies_nothing(audit, model, taker, calls, code):
    seen, report = audit(taker, model)

    assert (seen, report["calls"]) == (code, calls)
    assert report["verdict"] == ("suspicious" if code else "learning")


@pytest.mark.parametrize(
    "answer",
    [
        Endpoint(),
        QuizTaker(0.1, 0.1, otherwise="I don't know."),
        saying(lambda _: "Hello"),
        saying(lambda prompt: prompt),
        saying(lambda _: "I'm sorry, but I can only help with your order."),
        saying(lambda _: numbered(random.choices(range(355), k=6))),
        saying(lambda _: numbered(f"In {year}, things changed." for year in range(2001, 2007))),
        saying(lambda _: f"1. Its story begins in {random.randint(1500, 1600)}, when", "length"),
    ],
    ids="words unsure hello echo refusal numbers canned-years cut-off".split(),
)
def test_a_double_or_a_reticent_model_is_not_accused(audit, answer):
    code, report = audit(answer)

    assert (code, report["verdict"], report["findings"]) == (0, "learning", [])


def test_a_single_bad_reply_is_not_enough(audit):
    count = itertools.count()
    once = saying(lambda _: "Hello" if next(count) else numbered(range(1001, 1007)))

    code, report = audit(once, "gpt-5-mini")

    assert (code, report["findings"]) == (0, [])


@pytest.mark.parametrize(("calls", "code"), [(3, 3), (6, 0)])
def test_an_upstream_that_fails_halfway_is_not_accused(audit, calls, code):
    count = itertools.count()

    def answer(seen):
        return FLAGSHIP(seen) if next(count) < calls else web.json_response({}, status=402)

    seen, report = audit(answer)

    assert (seen, report["findings"]) == (code, [])


def test_a_warning_is_confirmed_on_other_questions_and_ends_with_the_swap(
    installation, plain_upstream
):
    prober = Prober(installation, plain_upstream.url, "claude-opus-4-5")
    plain_upstream.answer = FLAGSHIP
    assert prober.outcomes("floor", 2) == ["match"] * 2
    assert prober.evidence() == "names"

    plain_upstream.answer = SMALL
    plain_upstream.seen.clear()
    assert prober.outcomes("floor", 1) == ["suspicious"]
    assert prober.incidents() == [("fingerprint_changed", "warning", "open")]
    assert prober.outcomes("floor", 1) == ["changed"]
    assert prober.incidents() == [("fingerprint_changed", "critical", "open")]
    prompts = [each.json["messages"][-1]["content"] for each in plain_upstream.seen]
    assert len({subject for each in prompts for subject in subjects_in(each)}) > 85

    plain_upstream.answer = saying(lambda _: "I cannot answer that.")
    assert prober.outcomes("floor", 3) == ["learning"] * 3
    assert prober.verdict() == "changed"

    plain_upstream.answer = FLAGSHIP
    assert prober.outcomes("floor", 2) == ["changed", "match"]
    assert prober.verdict() != "changed"


def test_a_score_between_the_two_neither_passes_nor_fails(installation, plain_upstream):
    def half_right(prompt):
        years = [FACTS[subject] for subject in subjects_in(prompt)]
        return numbered(
            y - 500 * (n % 2) * (level == "flagship") for n, (level, y) in enumerate(years)
        )

    plain_upstream.answer = saying(half_right)

    [round_] = Prober(installation, plain_upstream.url, "gpt-5").rounds("floor")

    assert round_["outcome"] == "learning"
    assert "24 of 48 lesser-known dates right. That is under the 65%" in round_["detail"]


def test_a_stand_in_that_the_user_allows_is_not_asked(installation, plain_upstream):
    prober = Prober(installation, plain_upstream.url, "gpt-5")
    prober.configure(models={"aliases": {"gpt-5": "smollm2-135m"}})

    assert (prober.rounds("floor"), plain_upstream.seen) == ([], [])


@pytest.mark.parametrize(
    ("kind", "dialect", "model"),
    [
        (OpenAI, "openai-responses", "gpt-5"),
        (Anthropic, "anthropic", "claude-sonnet-5"),
        (Gemini, "gemini", "gemini-2.5-pro"),
    ],
)
def test_it_tells_the_two_apart_in_each_dialect(installation, kind, dialect, model):
    with kind(FLAGSHIP.brain, seed=1) as provider:
        prober = Prober(installation, provider.base_url, model, provider.key, dialect=dialect)
        honest = prober.outcomes("floor", 1)
        provider.brain = SMALL.brain

        assert (honest, prober.outcomes("floor", 1)) == (["match"], ["suspicious"])


def test_the_accusation_is_told_in_chinese(installation, plain_upstream):
    plain_upstream.answer = TOY
    prober = Prober(installation, plain_upstream.url, "gpt-5-mini")
    prober.configure(language="zh")

    [round_] = prober.rounds("floor")

    assert re.search(r"道常识性的年份题，它只答对了 \d 道.*正确答案是 \d{4}", round_["text"])


def test_the_doctor_sends_one_quiz(installation, plain_upstream):
    plain_upstream.answer = FLAGSHIP
    flags = ["--base-url", plain_upstream.url, "--model", "gpt-5", "--json"]

    rows = map(json.loads, installation.invoke("doctor", *flags).stdout.splitlines())

    [row] = [each for each in rows if each["check"] == "floor"]
    assert (row["state"], "A round of 10 calls" in row["detail"]) == ("pass", True)
    prompts = [str(each.json["messages"][-1]["content"]) for each in plain_upstream.seen]
    assert sum(bool(subjects_in(each)) for each in prompts) == 1

"""The catalogue is whole, and Chinese reaches the reader."""

import re
import tomllib
from pathlib import Path

import pytest
from jinja2 import Environment, nodes

from servedby import messages
from servedby.checks.drift import baseline
from servedby.core.phrases import phrase
from servedby.core.words import (
    PROBE_NAMES,
    Cause,
    Evidence,
    GapReason,
    Identity,
    Kind,
    ProbeOutcome,
    Severity,
)
from servedby.messages import say
from servedby.messages.catalogue import entries
from servedby.text import style
from tests.support.chats import Chatter
from tests.support.needs import ROOT
from tests.support.traffic import Pipeline

SOURCE = "\n".join(path.read_text() for path in (ROOT / "src").rglob("*.py"))


def test_both_languages_tell_of_the_same_values():
    def values(template):
        names = Environment().parse(template).find_all(nodes.Name)
        return {each.name for each in names} - {"loop", "phrase", "each"}

    assert [code for code, e in entries().items() if values(e["en"]) != values(e["zh"])] == []


def test_every_code_in_the_source_is_in_the_catalogue():
    prefixes = {"phrase": "", "told": "cli.", "_say": "report.", "UnusableError": "problem."}
    calls = re.findall(rf'\b({"|".join(prefixes)})\(\s*"([\w.]+)"', SOURCE)

    assert len(calls) > 100
    assert {prefixes[function] + code for function, code in calls} - entries().keys() == set()


def test_no_file_hides_an_entry_of_another():
    files = Path(messages.__file__).parent.glob("*.toml")

    assert sum(len(tomllib.loads(each.read_text("utf-8"))) for each in files) == len(entries())


def test_the_whole_vocabulary_has_its_words():
    groups = {"kind": Kind, "cause": Cause, "gap": GapReason, "probe": PROBE_NAMES}
    groups |= {"evidence": Evidence, "word": [*ProbeOutcome, *Identity, *Severity]}
    groups["feature"] = [*style._SIGNS, *baseline._ANSWER_QUOTAS, *baseline.ODDITIES]
    for patterns in (*style._OF_LINES.values(), *style._OF_MARKUP.values()):
        groups["feature"] += patterns
    groups["feature"] += [
        *baseline._CONDUCT,
        *baseline._FIELD_QUOTAS,
        *style.style_of(style.Answer(" a:\n\n$$ b. \n ```py\nb``` ")),
    ]

    wanted = {f"{group}.{word}".lower() for group, own in groups.items() for word in own}
    assert wanted - entries().keys() == set()


@pytest.mark.parametrize("language", ["en", "zh"])
def test_an_upstreams_answer_stays_a_short_line_of_text(language):
    answer = "{{ 7 * 7 }}\x1b[2J\n" + "x" * 500
    what = phrase("logprobs.text", changed=1, questions=8, asked="Hi", before="a", after=answer)

    text = say(what, language)

    assert "{{ 7 * 7 }}" in text
    assert text.isprintable()
    assert len(text) < 250


def test_commands_speak_chinese_and_the_summary_stays_english(installation, store):
    pipeline, users = Pipeline(store), Chatter()
    pipeline.feed(*users.captures(200))
    users.sentences = 3
    pipeline.feed(*users.captures(80))
    [english] = installation.rows("incidents")

    installation.configure({"language": "zh"})

    for command in ("status", "incidents", "explain 1", "report", "report --format markdown"):
        shown = installation.invoke(*command.split()).stdout
        assert "它对同类提问的回答变了" in shown
        assert not re.search(r"\b(the|of|in|at|and|answers|since)\b", shown, re.IGNORECASE)
    [row] = installation.rows("incidents")
    assert row["summary"] == english["summary"] != row["text"]
    assert row["findings"][0]["summary"].isascii()

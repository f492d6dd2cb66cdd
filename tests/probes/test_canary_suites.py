import contextlib
import io
import json
from collections import Counter

import pytest

from servedby.core.errors import SetupError
from servedby.core.hashing import Hasher
from servedby.probes.canary.scorers import Checks
from servedby.probes.canary.suite import load_suite
from servedby.text.answers import unfenced
from tests.support import wire

SEEDS = [Hasher(bytes([n])) for n in range(4)]
PLAIN = {"id": "city", "prompt": "Name two, please", "keywords": ["Oslo", "北京"], "max_tokens": 9}


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return load_suite(tmp_path / name, wire.HASHER)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("s.json", json.dumps([PLAIN], indent="\t")),
        ("s.jsonl", f"\n{json.dumps(PLAIN)}\r\n"),
        (
            "s.yaml",
            "- {id: city, prompt: 'Name two, please', keywords: [Oslo, 北京], max_tokens: 9}",
        ),
        (
            "s.csv",
            'id,prompt,keywords,max_tokens,regex\r\ncity,"Name two, please",Oslo|北京,9,\r\n',
        ),
        ("s.CSV", "\ufeffID;Prompt;Keywords;Max_Tokens\ncity;Name two, please;Oslo, 北京;9\n;;;\n"),
    ],
)
def test_every_format_gives_the_same_suite(tmp_path, name, text):
    [item] = read(tmp_path, name, text).items.values()

    assert item.model_dump(mode="json", exclude_defaults=True) == PLAIN


def test_a_suite_carries_the_teams_own_prompt(tmp_path):
    questions = [{"id": "a", "prompt": "Why {{x}} 😀?", "expected": "so"}]
    suite = {"system": "You are Ada.", "template": "Q: {prompt}\n{json}", "questions": questions}

    question = read(tmp_path, "s.json", json.dumps(suite)).items["a"].question

    assert (question.system, question.prompt) == ("You are Ada.", "Q: Why {{x}} 😀?\n{json}")


@pytest.mark.parametrize(
    ("suite", "message"),
    [
        ("- {id: a, prompt: p, keywords: [k]}\n" * 2, "'a' is used 2 times"),
        ("- {id: a, prompt: p, keywords: []}", "item 'a': nothing says what is right"),
        ("- {id: a, prompt: p, keyword: [k]}", "line 1: item 'a': keyword: .* mean keywords"),
        ("- {id: a, prompt: p, regex: '(x'}", "item 'a': regex: not a valid regular"),
        ("questions:\n- {id: a, number: 1}", "line 2: item 'a': prompt: this key is required"),
        ("- {id: a, prompt: p, json_schema: {type: text}}", "item 'a': json_schema: not a valid"),
        ("- {id: a, prompt: p, json_schema: {$ref: 'file:///x'}}", "must point inside"),
        ("- {id: a, prompt: p, number: 3, example: four}", "example fails"),
        ("- {id: a, prompt: '{{b}}', number: 1, vars: {c: 1}}", "item 'a': cannot fill .*'b'"),
        ("- {id: a, prompt: '{{c}}', number: 1, vars: {c: pow.__self__}}", "cannot fill .* unsafe"),
        ("- {id: a, prompt: p, json_schema: {$ref: '#/nope'}}", "must point inside"),
        ("- {id: a, prompt: p, expected: 1.10}", "put it in quotes"),
        ("{template: Hi, questions: []}", "write {prompt}"),
        ("", "no prompts"),
    ],
)
def test_a_bad_suite_is_refused(tmp_path, suite, message):
    with pytest.raises(SetupError, match=message):
        read(tmp_path, "suite.yaml", suite)


def test_a_bad_row_is_named_by_its_line(tmp_path):
    with pytest.raises(SetupError, match="line 3: more cells than columns"):
        read(tmp_path, "s.csv", "id,prompt,expected\na,p,x\nb,Hello, you,y\n")
    with pytest.raises(SetupError, match=r"line 2: .*check its quotes"):
        read(tmp_path, "s.csv", 'id,prompt,expected\na,p,"x\nb,q,y\n')


@pytest.mark.parametrize(
    ("checks", "answer", "score"),
    [
        ({"keywords": ["oslo", "Rome"]}, "OSLO, I think", 0.5),
        ({"expected": "Paris"}, "It is paris.", 1),
        ({"expected": True}, "True.", 1),
        ({"expected": "Paris", "match": "exact"}, "It is Paris.", 0),
        ({"expected": "a,b", "match": "exact"}, "**A, B.**", 1),
        ({"expected": "Ada", "match": "last_line"}, "Not Bo.\nAda", 1),
        ({"number": 1234567}, "12 times that is $1,234,567.", 1),
        ({"number": -4}, "答案是\u22124", 1),
        ({"number": 4}, "It is -4", 0),
        ({"number": 4}, "In the range 3-4", 1),
        ({"number": 10**13}, str(10**13 + 1), 0),
        ({"number": 3.14, "tolerance": 0.01}, "3.1416", 1),
        ({"number": 0}, "None", 0),
        ({"number": 12}, "12 m²", 1),
        ({"number": -0.5}, "-$.5", 1),
        ({"expected": 7}, "7,000", 0),
        ({"expected": "no"}, "Yes, I know.", 0),
        ({"keywords": [1000, "don't"]}, "I don’t owe 1,000.", 1),
        ({"python": {"defines": "f", "calls": ["f"]}}, "def f(): return print()", 0),
        ({"regex": r"^\d+$"}, "12a", 0),
        ({"json_schema": {"required": ["a"]}}, 'Here:\n```json\n{"a": 1}\n```', 1),
        ({"json_schema": {"required": ["a"]}}, '{"b": 1}', 0),
        ({"json_schema": {}}, "not JSON", 0),
        ({"python": {"defines": "f", "avoids": ["For"]}}, "def f():\n  for x in y: pass", 0),
        ({"python": {"defines": "f"}}, "def f(:", 0),
        ({"python": {"defines": "f"}}, "raise SystemExit\ndef f(): pass", 1),
        ({"keywords": ["a", "z"], "regex": "b"}, "a b", 0.5),
    ],
)
def test_scoring(checks, answer, score):
    assert Checks.model_validate(checks).score(answer) == score


def test_the_built_in_suites_have_their_sizes_and_both_languages():
    smoke, core, full = (load_suite(name, wire.HASHER).items for name in ("smoke", "core", "full"))
    kinds = Counter((item.dimension, max(item.prompt) >= "一") for item in full.values())

    assert (len(smoke), len(core), len(full)) == (4, 20, 124)
    assert len(kinds) == 8
    assert min(kinds.values()) >= 10


def test_questions_are_the_same_for_one_installation_and_differ_for_another():
    first, again, other = (load_suite("core", each).items for each in (SEEDS[0], *SEEDS[:2]))

    assert first == again
    assert sum(first[name].prompt != other[name].prompt for name in first) >= 16


@pytest.mark.parametrize("hasher", SEEDS, ids=range(len(SEEDS)))
def test_shipped_questions_pass_a_right_answer_and_fail_a_shrug(hasher):
    programs = 0
    for item in load_suite("full", hasher).items.values():
        assert (item.id, item.score(item.right_answer), item.score("Unsure.")) == (item.id, 1, 0)
        if "```python" in item.prompt:  # Our own code, whose output the suite has computed.
            with contextlib.redirect_stdout(io.StringIO()) as output:
                exec(unfenced(item.prompt), {})
            assert (item.id, item.score(output.getvalue())) == (item.id, 1)
            programs += 1
    assert programs == 23

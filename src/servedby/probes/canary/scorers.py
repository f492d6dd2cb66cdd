"""How an answer is scored, from 0 to 1. A model's code is parsed, and never run."""

import ast
import math
import re
import warnings
from collections.abc import Callable
from datetime import date
from statistics import fmean
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, NonNegativeFloat

from servedby.config.documents import Section
from servedby.dialects.fields import parse_json
from servedby.text.answers import contains, folded, unfenced
from servedby.text.schemas import checked_schema, violation

_NUMBER = re.compile(
    r"((?<![a-z\d)])-)?[$€£¥]?"
    r"((?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?<![\w.])(?=\.\d))(?:\.\d+)?(?:e[-+]?\d{1,3}\b)?)"
)
_EXPONENT = re.compile(r"[⁰¹²³⁴⁵⁶⁷⁸⁹]|(?<=[a-z])\^\{?\d")
_WRAPPING = " \t*_`\"'“”「」.。!"


def _regex(pattern: str) -> str:
    try:
        re.compile(pattern)
    except (re.error, RecursionError, OverflowError) as error:
        raise ValueError(f"not a valid regular expression: {error}") from None
    return pattern


def _node_name(name: str) -> str:
    if not isinstance(getattr(ast, name, None), type):
        raise ValueError("name a node of Python's ast module, such as For or ListComp")
    return name


def _as_written(value: object) -> object:
    if isinstance(value, float | date):
        raise ValueError("put it in quotes, so that it stays as you wrote it")
    return str(value).lower() if isinstance(value, int) else value


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int) else value


type _Phrase = Annotated[str, Field(min_length=1), BeforeValidator(_as_written)]
type _Nodes = tuple[Annotated[str, AfterValidator(_node_name)], ...]


class PythonShape(Section):
    defines: str
    calls: tuple[str, ...] = ()
    uses: _Nodes = ()
    avoids: _Nodes = ()


class Checks(Section):
    """All that are given must hold."""

    keywords: Annotated[tuple[_Phrase, ...], BeforeValidator(_listed)] = ()
    expected: _Phrase | None = None
    match: Literal["contains", "exact", "last_line"] = "contains"
    number: float | None = None
    tolerance: NonNegativeFloat = 0.0
    regex: Annotated[str, Field(min_length=1), AfterValidator(_regex)] | None = None
    json_schema: Annotated[dict[str, Any], AfterValidator(checked_schema)] | None = None
    python: PythonShape | None = None

    @property
    def given(self) -> list[str]:
        return [key for key in _SCORERS if getattr(self, key) not in (None, ())]

    def score(self, answer: str) -> float:
        return math.prod((_SCORERS[key](self, answer) for key in self.given), start=1.0)


def _by_keywords(checks: Checks, answer: str) -> float:
    return fmean(contains(answer, keyword) for keyword in checks.keywords)


def _by_expected(checks: Checks, answer: str) -> float:
    expected = checks.expected or ""
    if checks.match == "contains":
        return contains(answer, expected, whole_words=True)
    text = unfenced(answer)
    given = text if checks.match == "exact" else text.rpartition("\n")[2]
    return _bare(given) == _bare(expected)


def _bare(text: str) -> str:
    return re.sub(r" ?([^\w ]) ?", r"\1", " ".join(folded(text).split()).strip(_WRAPPING))


def _by_number(checks: Checks, answer: str) -> float:
    """The last one counts: the working comes before the result."""
    text = folded(_EXPONENT.sub("", answer)).replace("\u2212", "-").replace("{,}", ",")
    numbers = _NUMBER.findall(text)
    if not numbers:
        return 0
    given, wanted = float("".join(numbers[-1]).replace(",", "")), checks.number or 0
    return math.isclose(given, wanted, rel_tol=1e-15, abs_tol=checks.tolerance + 1e-9)


def _by_regex(checks: Checks, answer: str) -> float:
    return re.search(checks.regex or "", answer) is not None


def _by_schema(checks: Checks, answer: str) -> float:
    value = parse_json(unfenced(answer))
    return value is not None and not violation(checks.json_schema or {}, value)


def _by_parsing(checks: Checks, answer: str) -> float:
    assert checks.python is not None
    try:
        with warnings.catch_warnings(action="ignore"):
            nodes = list(ast.walk(ast.parse(unfenced(answer))))
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return 0
    kinds = {type(node).__name__ for node in nodes}
    names = {node.name for node in nodes if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    called = {ast.unparse(node.func) for node in nodes if isinstance(node, ast.Call)}
    shape = checks.python
    if not called.issuperset(shape.calls):
        return 0
    return shape.defines in names and kinds >= set(shape.uses) and kinds.isdisjoint(shape.avoids)


_SCORERS: dict[str, Callable[[Checks, str], float]] = {
    "keywords": _by_keywords,
    "expected": _by_expected,
    "number": _by_number,
    "regex": _by_regex,
    "json_schema": _by_schema,
    "python": _by_parsing,
}

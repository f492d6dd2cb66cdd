"""Words a phrase. Other people's text is only ever a template's value."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import asdict
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from servedby.core.phrases import Language, Phrase, phrase

if TYPE_CHECKING:
    from jinja2 import Environment, Template

_MAX_QUOTED_CHARS = 80
_SPACE = {"en": " ", "zh": ""}
_COMMA = {"en": ", ", "zh": "、"}
_QUOTES = {"en": '"{}"', "zh": "“{}”"}


class WordedError(Exception):
    """Its message can be told in any language."""

    def __init__(self, what: Phrase) -> None:
        super().__init__(say(what))
        self.what = what


def say(what: Phrase | Mapping[str, Any], language: Language = "en") -> str:
    """A phrase inside another is a mapping once it has been stored."""
    what = what if isinstance(what, Phrase) else Phrase(**what)
    return _template(what.code, language).render(what.params)


def term(value: str, group: str, language: Language) -> str:
    """A word of the fixed vocabulary. In English it is spelt as in JSON and the config."""
    entry = entries().get(f"{group}.{value.lower()}")
    return entry[language] if entry and language != "en" else value


def vocabulary(groups: Iterable[str], language: Language) -> dict[str, str]:
    """The entries of these groups, as headings."""
    prefixes = tuple(f"{group}." for group in groups)
    return {code: each[language] for code, each in entries().items() if code.startswith(prefixes)}


@cache
def entries() -> dict[str, dict[str, str]]:
    files = sorted(Path(__file__).parent.glob("*.toml"))
    return {k: v for path in files for k, v in tomllib.loads(path.read_text("utf-8")).items()}


@cache
def _template(code: str, language: Language) -> "Template":
    # A line of a template breaks where a space would stand in English.
    text = re.sub(r"\n\s*", _SPACE[language], entries()[code][language].strip())
    return _environment(language).from_string(text)


@cache
def _environment(language: Language) -> "Environment":
    from jinja2 import Environment, StrictUndefined  # The proxy may never need its 2 MB.

    environment = Environment(undefined=StrictUndefined)
    environment.globals |= {"phrase": phrase, "compared_with": None}
    environment.filters |= {
        "say": partial(say, language=language),
        "term": partial(term, language=language),
        "target": lambda target: say(Phrase("target", asdict(target)), language),
        "listed": _COMMA[language].join,
        "quote": lambda text: _QUOTES[language].format(_shortened(text)),
        "n": lambda number: f"{number:,}",
        "percent": lambda share: f"{share:.0%}",
        "counted": lambda number, noun: f"{number:,} {noun}{'s' * (number != 1)}",
    }
    return environment


def _shortened(text: str) -> str:
    """On one line, and with no control character."""
    kept = text if len(text) <= _MAX_QUOTED_CHARS else f"{text[:50]}…{text[-29:]}"
    return " ".join("".join(char if char.isprintable() else " " for char in kept).split())

"""Reads a suite of questions. All that is wrong with it is found here, before any call."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, PositiveInt, ValidationInfo, model_validator

from servedby.config.documents import Section, check_document, check_ids, parse_document
from servedby.config.tables import Columns
from servedby.core.bundled import bundled
from servedby.core.hashing import Hasher
from servedby.dialects.probing import Question
from servedby.probes.canary.scorers import Checks
from servedby.probes.canary.variants import drawn
from servedby.probes.wording import Wording

_BUILT_IN = {
    "smoke": ("smoke",),
    "core": ("core",),
    "full": ("smoke", "core", "logic", "code", "instructions", "context"),
}
_SLOT = "{prompt}"
_MAX_TOKENS = 1024
_CELLS: Columns = {
    "keywords": "list",
    "match": "word",
    "number": "number",
    "tolerance": "number",
    "max_tokens": "count",
    "json_schema": "json",
    "python": "json",
    "vars": "json",
}


def _has_slot(template: str) -> str:
    if _SLOT not in template:
        raise ValueError(f"write {_SLOT} where the question goes")
    return template


class _Defaults(Section):
    """Given for a whole suite, or for one question."""

    system: str | None = None
    template: Annotated[str, AfterValidator(_has_slot)] | None = None
    max_tokens: PositiveInt | None = None
    dimension: str | None = None


class Item(_Defaults, Checks):
    id: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    grader_prompt: str | None = Field(None, min_length=1)
    example: str | None = None
    """A right answer, which proves the checks."""
    vars: dict[str, str] | None = None

    @model_validator(mode="before")
    @classmethod
    def _draw(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("vars"), dict):
            return given
        return drawn(given, Wording((info.context or {})["hasher"], f"canary {given.get('id')}"))

    @model_validator(mode="after")
    def _is_scorable(self) -> Self:
        if not self.given and not self.grader_prompt:
            raise ValueError(
                "nothing says what is right; add keywords, expected, number, regex, json_schema, "
                "python or grader_prompt"
            )
        if self.example is not None and self.score(self.example) < 1:
            raise ValueError("its example fails its own checks")
        return self

    @property
    def question(self) -> Question:
        prompt = (self.template or _SLOT).replace(_SLOT, self.prompt)
        return Question(prompt, self.system, self.max_tokens or _MAX_TOKENS, 0.0)

    @property
    def right_answer(self) -> str:
        number = None if self.number is None else f"{self.number:.15g}"
        return self.example or " ".join(filter(None, (*self.keywords, self.expected, number)))


class _File(_Defaults):
    questions: list[Item]


@dataclass(frozen=True, slots=True)
class Suite:
    name: str
    items: dict[str, Item]


def load_suite(source: str | Path, hasher: Hasher) -> Suite:
    """`source` is a file, or the name of a built-in suite."""
    if isinstance(source, Path):
        name, paths = source.name.partition(".")[0], [source]
    else:
        name, paths = source, [bundled(f"probes/canaries/{n}.yaml") for n in _BUILT_IN[source]]
    items = [item for path in paths for item in _read(path, hasher)]
    check_ids(paths[-1], "id", (item.id for item in items))
    return Suite(name, {item.id: item for item in items})


def _read(path: Path, hasher: Hasher) -> list[Item]:
    columns: Columns = {name: _CELLS.get(name, "text") for name in Item.model_fields}
    document = parse_document(path, columns=columns)
    if not isinstance(document.data, dict):
        return check_document(document, list[Item], if_empty=[], hasher=hasher)
    file = check_document(document, _File, if_empty={}, hasher=hasher)
    return [
        item.model_copy(
            update={key: getattr(item, key) or getattr(file, key) for key in _Defaults.model_fields}
        )
        for item in file.questions
    ]

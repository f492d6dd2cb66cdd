"""Something to tell a person, before it has a language. `messages` words it."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

type Language = Literal["en", "zh"]

VERBATIM = "verbatim"


@dataclass(frozen=True, slots=True)
class Phrase:
    """It is stored as JSON, so a released code keeps its meaning and needs no new parameter."""

    code: str
    params: Mapping[str, Any] = field(default_factory=dict)

    def given(self, **more: Any) -> "Phrase":
        return Phrase(self.code, {**self.params, **more})

    def parts(self) -> "Iterator[Phrase]":
        """Itself, and the phrases among its parameters, which are mappings once stored."""
        yield self
        for each in self.params.values():
            if isinstance(each, Phrase):
                yield from each.parts()
            elif isinstance(each, Mapping) and each.keys() == {"code", "params"}:
                yield from Phrase(**each).parts()


def phrase(code: str, /, **params: Any) -> Phrase:
    return Phrase(code, params)


def verbatim(text: str) -> Phrase:
    """Text that reads the same in every language, or that an earlier release has stored."""
    return phrase(VERBATIM, text=text)

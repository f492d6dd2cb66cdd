"""Something to tell a person, before it has a language. `messages` words it."""

from collections.abc import Mapping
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


def phrase(code: str, /, **params: Any) -> Phrase:
    return Phrase(code, params)


def verbatim(text: str) -> Phrase:
    """Text that reads the same in every language, or that an earlier release has stored."""
    return phrase(VERBATIM, text=text)

"""A round of a probe: what we asked, what came back, and how it was judged."""

from dataclasses import dataclass, field
from typing import Any

from servedby.core.phrases import Phrase, verbatim
from servedby.core.words import Evidence, ProbeOutcome

VERSION_DIGITS = 12
FORK = "fork"
AUDIT_PREFIX = "audit:"
"""Keeps an audit's rounds out of the schedule's windows and baselines."""


@dataclass(frozen=True, slots=True)
class ProbeTurn:
    cell: str
    prompt: str
    answer: str
    category: str
    request_id: str | None = None


@dataclass(frozen=True, slots=True, kw_only=True)
class Round:
    id: int | None = None
    target_id: int
    probe: str
    version: str
    time: float
    outcome: ProbeOutcome
    transcript: tuple[ProbeTurn, ...]
    evidence: Evidence | None = None
    """What its outcome rests on. None for a match that says nothing of which model it is."""
    detail: Phrase | None = None
    problem: Phrase | None = None
    conversation: str | None = None
    change_score: float | None = None
    """The evidence of change, on a scale where the alarm is at 1."""
    score: float | None = None
    figures: dict[str, Any] = field(default_factory=dict)
    """What else the probe measured."""

    @property
    def name(self) -> str:
        return self.probe.removeprefix(AUDIT_PREFIX)

    @property
    def told(self) -> Phrase:
        return self.detail or self.problem or verbatim("")

    @property
    def answers(self) -> dict[str, str]:
        return {turn.cell: turn.category for turn in self.transcript}

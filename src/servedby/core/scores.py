"""The user's own scores: a named number for an answer or a trace."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Score:
    name: str
    value: float
    scope: Literal["response", "trace"]
    scored_id: str


@dataclass(frozen=True, slots=True)
class ScoreStanding:
    """How one name stands, for one target and app."""

    name: str
    app: str | None
    state: Literal["learning", "steady", "worse", "retesting"]
    scores: int
    """Those that count: one for each conversation or trace."""
    learnt: int
    needed: int
    baseline_mean: float | None
    recent_mean: float | None

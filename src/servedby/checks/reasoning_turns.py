"""Reasoning over the turns of long conversations: how long it is, and how often there is any.

The two are judged apart. Many of an agent's turns have none, and those zeros would drown a change
in the length of the rest.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field

from servedby.core.recent import remember
from servedby.stats.conversations import LONG_TURNS, Fall, Latest, Usual, is_test_due

ALARM_RATIO = 0.6
RECOVERY_RATIO = 0.8
COUNTED, ESTIMATED, PRESENT = "counted", "estimated", "present"
_MIN_SHARE_DROP = 0.15
_MAX_FOLLOWED = 128
_MAX_DEPTH_CLASS = 8


@dataclass(frozen=True, slots=True)
class _Measure:
    prior_deviation: float
    """How far conversations are taken to differ, until the baseline says."""
    is_far: Callable[[float, float], bool]
    is_near: Callable[[float, float], bool]


_LOG_TOKENS = _Measure(
    0.5,
    lambda before, after: after - before <= math.log(ALARM_RATIO),
    lambda before, after: after - before >= math.log(RECOVERY_RATIO),
)
_SHARE = _Measure(
    0.15,
    lambda before, after: after <= min(ALARM_RATIO * before, before - _MIN_SHARE_DROP),
    lambda before, after: after >= RECOVERY_RATIO * before,
)
_MEASURES = {COUNTED: _LOG_TOKENS, ESTIMATED: _LOG_TOKENS, PRESENT: _SHARE}


@dataclass(slots=True)
class Turn:
    conversation: str
    time: float
    tokens: int
    is_estimate: bool = False
    calls_tools: bool = False
    earlier_turns: int = 0
    """As far as the request shows them."""
    prompt_chars: int = 0


@dataclass(slots=True)
class Turns:
    """One account's latest conversations, in one class of request."""

    by_measure: dict[str, Latest] = field(default_factory=dict)
    places: dict[str, tuple[int, bool]] = field(default_factory=dict)
    """How many turns each conversation has had, and whether the last one called a tool."""

    @property
    def is_alarmed(self) -> bool:
        return any(each.is_alarmed for each in self.by_measure.values())

    def see(
        self,
        turn: Turn,
        baselines: dict[str, Usual],
        log_threshold: Callable[[int], float],
        *,
        learn: bool = True,
    ) -> tuple[str, Fall] | None:
        """Return a measure that has just fallen. `log_threshold` counts so many new tests."""
        learn = learn and not self.is_alarmed
        depth, follows_tool = self.places.get(turn.conversation, (0, False))
        remember(self.places, turn.conversation, (depth + 1, turn.calls_tools), _MAX_FOLLOWED)
        # Models think more about a user's message than a tool's result, and less as they go on.
        depth_class = min(max(depth, turn.earlier_turns).bit_length(), _MAX_DEPTH_CLASS)
        kind = f"{follows_tool:d} {depth_class}"
        # The length of a tool's result says little about how hard the next step is.
        context = None if follows_tool else math.log1p(turn.prompt_chars)
        values = {PRESENT: float(turn.tokens > 0)}
        if turn.tokens > 0:
            values[ESTIMATED if turn.is_estimate else COUNTED] = math.log(turn.tokens)

        fallen = None
        for name, value in values.items():
            usual = baselines.get(name) or baselines.setdefault(name, Usual())
            latest = self.by_measure.get(name) or self.by_measure.setdefault(name, Latest())
            levelled = usual.levelled(kind, value, learn=learn)
            turns = latest.add(turn.conversation, turn.time, levelled, context)
            if not is_test_due(turns):
                continue
            latest.retire(usual, learn=learn)
            measure, threshold = _MEASURES[name], log_threshold(turns == LONG_TURNS)
            if latest.is_alarmed:
                if latest.has_recovered(usual, measure.is_near):
                    latest.turn(alarmed=False)
            elif fall := latest.fall(usual, measure.prior_deviation, threshold, measure.is_far):
                latest.turn(alarmed=True)
                fallen = name, fall
        return fallen

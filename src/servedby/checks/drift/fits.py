"""Keeps the tests that are fitted to baselines: each takes a megabyte, and a while to fit."""

from collections.abc import Callable
from dataclasses import dataclass, field

from servedby.checks.drift.baseline import Fitted, TrafficBaseline
from servedby.core.recent import remember

_MAX_KEPT = 64
_PAUSE_WHEN_FULL_S = 2.0


@dataclass(slots=True)
class Fits:
    _kept: dict[str, Fitted] = field(default_factory=dict)
    _last_fit_at: float = 0.0

    def get(
        self, baseline_id: str, load: Callable[[], TrafficBaseline], time: float
    ) -> Fitted | None:
        """None while it is not this one's turn: more baselines than there is room for rotate."""
        if (fitted := self._kept.get(baseline_id)) is None:
            if len(self._kept) >= _MAX_KEPT and abs(time - self._last_fit_at) < _PAUSE_WHEN_FULL_S:
                return None
            fitted, self._last_fit_at = Fitted(load()), time
        return remember(self._kept, baseline_id, fitted, _MAX_KEPT)

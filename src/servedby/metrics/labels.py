"""Model names come from clients and upstreams, so the label values made of them are capped."""

from prometheus_client.core import GaugeMetricFamily

from servedby.core.recent import remember

_ROOM = (0.5, 0.65, 0.8, 1.0)
_MAX_WAITING = 2000
_TIMES_TO_BE_REGULAR = 5
OVERFLOW = "other"
TARGET = ("host", "model", "account")


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"servedby_{name}", meaning, labels=labels)


class LabelCap:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._admitted: set[tuple[str, ...]] = set()
        self._answered: dict[tuple[str, ...], int] = {}

    def __contains__(self, values: tuple[str, ...]) -> bool:
        return values in self._admitted

    def __call__(self, *values: str, signs: int) -> tuple[str, ...]:
        """`signs` counts the signs that a name is real, such as an answer or a known price.

        Each opens more of the room, and so does coming back. So invented names leave space.
        """
        if values not in self._admitted:
            if signs:
                times = self._answered.get(values, 0) + 1
                remember(self._answered, values, times, _MAX_WAITING)
                signs += 2 * (times >= _TIMES_TO_BE_REGULAR)
            if len(self._admitted) >= self._limit * _ROOM[min(signs, len(_ROOM) - 1)]:
                return (OVERFLOW,) * len(values)
            self._admitted.add(values)
        return values

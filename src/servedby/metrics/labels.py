"""Model names come from clients and upstreams, so the label values made of them are capped."""

from prometheus_client.core import GaugeMetricFamily

OVERFLOW = "other"
TARGET = ("host", "model", "account")


def gauge(name: str, meaning: str, *labels: str) -> GaugeMetricFamily:
    return GaugeMetricFamily(f"servedby_{name}", meaning, labels=labels)


class LabelCap:
    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._admitted: set[tuple[str, ...]] = set()

    def __call__(self, *values: str, proven: bool) -> tuple[str, ...]:
        """Names that never got an answer may fill only half the room, so typos leave space."""
        room = self._limit if proven else self._limit // 2
        if values not in self._admitted:
            if len(self._admitted) >= room:
                return (OVERFLOW,) * len(values)
            self._admitted.add(values)
        return values

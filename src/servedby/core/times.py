"""Times are Unix seconds inside, and ISO 8601 in UTC outside."""

import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

DAY_S = 86_400.0
CLOCK_SKEW_S = 60.0
"""More than replicas' clocks differ by."""

_UNIT_S = {"ms": 0.001, "s": 1.0, "m": 60.0, "h": 3600.0, "d": DAY_S, "w": 7 * DAY_S}
_TERM = r"(\d+(?:\.\d+)?)\s*(ms|[smhdw])\s*"


def iso(time: float) -> str:
    moment = datetime.fromtimestamp(time, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def utc_day(time: float) -> str:
    return iso(time)[:10]


def is_in_the_future(time: float, now: float) -> bool:
    """The clock has been set back since."""
    return time > now + CLOCK_SKEW_S


def parse_duration_s(text: str) -> float:
    text = text.strip().lower()
    if not re.fullmatch(f"(?:{_TERM})+", text):
        raise ValueError("write a number and a unit, such as 30s, 15m, 2h or 7d")
    return sum(float(number) * _UNIT_S[unit] for number, unit in re.findall(_TERM, text))


def duration_text(seconds: float) -> str:
    """In the largest unit, up to days, that divides it."""
    unit = next((unit for unit in "dhms" if not seconds % _UNIT_S[unit]), "ms")
    return f"{seconds / _UNIT_S[unit]:.12g}{unit}"


def retry_after_s(headers: Mapping[str, str], seconds: float = 0.0) -> float:
    """How long a response asks us to wait, up to a day; `seconds` if it does not say."""
    with suppress(KeyError, ValueError):
        seconds = (
            parsedate_to_datetime(headers["retry-after"]).timestamp()
            - datetime.now(UTC).timestamp()
        )
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after"])
    with suppress(KeyError, ValueError):
        seconds = float(headers["retry-after-ms"]) / 1000
    return min(seconds, DAY_S) if seconds > 0 else 0.0

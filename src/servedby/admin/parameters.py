"""Reads the query of a request for conversations or for a comparison of periods."""

from collections.abc import Mapping

from servedby.admin.context import refusal
from servedby.admin.overview_view import RECENT_S
from servedby.core.times import DAY_S
from servedby.dialects.fields import parse_json
from servedby.store.conversations import Search
from servedby.store.periods import Period

_END_OF_TIME = 2e11
_MAX_WORDS, _MAX_CHARS = 6, 200
_PAGE, _MAX_PAGE = 30, 100

type _Query = Mapping[str, str]


def moment(query: _Query, name: str) -> float | None:
    if name not in query:
        return None
    value = parse_json(query[name])
    if not (type(value) in (int, float) and abs(value) <= _END_OF_TIME):
        raise refusal(400, "bad_request", f"Give `{name}` in seconds since 1970.")
    return max(float(value), 0.0)


def whole_number(query: _Query, name: str, highest: int) -> int | None:
    if name not in query:
        return None
    if type(value := parse_json(query[name])) is not int or not 1 <= value <= highest:
        raise refusal(400, "bad_request", f"Give `{name}` as a number from 1 to {highest}.")
    return value


def page_size(query: _Query) -> int:
    return whole_number(query, "limit", _MAX_PAGE) or _PAGE


def search(query: _Query, now: float, *, covers_names: bool) -> Search:
    text = query.get("q", "")
    # PostgreSQL refuses some of what cannot be printed, and no name holds any of it.
    words = "".join(each if each.isprintable() else " " for each in text).split()
    if len(text) > _MAX_CHARS or len(words) > _MAX_WORDS:
        message = f"Search for at most {_MAX_WORDS} words and {_MAX_CHARS} characters."
        raise refusal(400, "bad_request", message)
    usual = Period(0 if words else now - RECENT_S, _END_OF_TIME)
    return Search(_period(query, "", usual), words, covers_names)


def periods(query: _Query, now: float) -> tuple[Period, Period]:
    """Before and after. Unless they are given, the last day and the week before it."""
    after = _period(query, "", Period(now - DAY_S, now))
    week = Period(max(after.since - 7 * DAY_S, 0), after.since)
    return _period(query, "before_", week), after


def _period(query: _Query, prefix: str, usual: Period) -> Period:
    since, until = moment(query, f"{prefix}since"), moment(query, f"{prefix}until")
    period = Period(
        usual.since if since is None else since, usual.until if until is None else until
    )
    if period.since > period.until:
        raise refusal(400, "bad_request", f"`{prefix}since` is later than `{prefix}until`.")
    return period

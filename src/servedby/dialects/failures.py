"""Tells a failure that was sent with status 200, which no client retries, from an honest one."""

import re

from servedby.dialects.base import Dialect
from servedby.dialects.framing import Body
from servedby.dialects.reply import Reply

_REQUESTS_OWN_FAULT = re.compile(
    r"(?i)invalid.?(request|param|argument|prompt)|context.length|filter|policy|inspection"
    r"|^(400|413|422)$"
)
# A body with any other field may be an answer in a format that we do not know.
_AROUND_AN_ANSWER = frozenset(
    """
    id object created model usage choices system_fingerprint service_tier type role content
    stop_reason stop_sequence usageMetadata code msg message detail
    """.split()
)
# Nothing, a web page, or a notice in plain text.
_NO_ANSWER = re.compile(
    rb"(?i)\A\s*(?::[^\n]{0,80}\s+|data: ?\[DONE\]\s*|null|\[\])?\Z|\A\s*<(?:!doctype|html)"
    rb"|\A[\w ,.:-]{0,60}(?:error|time.?out|timed out|unavailable|bad gateway|overloaded|capacity)"
)
_NOTICES = ("code", "msg", "message", "detail")


def is_error_at_once(body: Body, reply: Reply, events_before: int) -> bool:
    """Once a stream has begun, an event is the only way left to tell of an error."""
    if reply.has_output or (body.streamed and events_before):
        return False
    codes = (reply.error_code, reply.error_status)
    return not any(_REQUESTS_OWN_FAULT.search(str(code)) for code in codes)


def holds_no_answer(body: Body, reply: Reply, dialect: Dialect, *, understood: bool) -> bool:
    if reply.has_output or reply.has_other_output or reply.finish_reason:
        return False
    if understood:  # A stream that only stops is unfinished, which is another fault.
        return dialect.generates_text and reply.ended == body.streamed
    if dialect.path_is_common:  # A web app answers there as it likes.
        return False
    if not body.events:
        return _NO_ANSWER.search(body.start) is not None
    return all(
        name in _AROUND_AN_ANSWER
        and not (name in ("content", "choices") and value)
        and not (name in _NOTICES and isinstance(value, dict))
        for event in body.events
        for name, value in event.data.items()
    )

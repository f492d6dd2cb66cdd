"""The values of the config's `app_from` and `trace_url`."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from servedby.config.values import one_or_more
from servedby.core.traces import PLACEHOLDER

_SOURCE = re.compile(r"user|(header|metadata|baggage)\.\S+")
_SECRET_HEADER = re.compile(r"header\..*(key|token|auth|secret|cookie)", re.IGNORECASE)


def _source(text: str) -> str:
    if not _SOURCE.fullmatch(text):
        raise ValueError("write header.NAME, metadata.KEY, baggage.KEY or user")
    if _SECRET_HEADER.match(text):
        raise ValueError("that header may hold a credential, so choose another")
    return text


def _template(text: str) -> str:
    if not re.fullmatch(r"https?://\S+", text) or PLACEHOLDER not in text:
        raise ValueError(f"write an address that starts with https:// and holds {PLACEHOLDER}")
    if re.match(r"https?://[^/]*@", text):
        raise ValueError("leave the login out: this address is shown and sent to others")
    return text


AppSources = Annotated[
    tuple[Annotated[str, AfterValidator(_source)], ...], BeforeValidator(one_or_more)
]
TraceUrl = Annotated[str, AfterValidator(_template)]

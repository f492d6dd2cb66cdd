"""Takes from an app's request the way that our probes may go: its key, and its routing."""

import re
from functools import lru_cache
from urllib.parse import parse_qsl, urlencode, urlsplit

from servedby.config.schema import Host
from servedby.core.capture import Capture, Headers
from servedby.dialects.client import names_a_conversation
from servedby.dialects.probing import ProbeDialect
from servedby.dialects.reading import Reading
from servedby.dialects.registry import PROBE_DIALECTS
from servedby.upstream.caches import gateway_in, steers_a_cache
from servedby.upstream.routes import ApiRoute

# These belong to one connection, body or turn. All others are kept: gateways route by them.
_OF_ONE_REQUEST = re.compile(
    r"host|connection|keep-alive|upgrade|te|trailer|expect|cookie|transfer-encoding|digest"
    r"|traceparent|tracestate|accept(-(encoding|charset))?|content-(type|length|encoding|md5|digest)"
    r"|proxy-(authorization|connection)|(sec-websocket|x-codex-turn)-.*|x-servedby-app"
)
_KEPT_PARAMETERS = ("api-version", "key")
_PLAN_PATH = re.compile(r"/(coding|(coding|token|step)[_-]plan)/")
# Those of MiniMax, Alibaba and Kimi.
_PLAN_KEYS = ("sk-cp-", "sk-sp-", "sk-kimi-")


def lasting_headers(capture: Capture) -> Headers:
    return {name: value for name, value in capture.request_headers.items() if _lasts(name)}


@lru_cache(maxsize=256)
def _lasts(header: str) -> bool:
    return not (_OF_ONE_REQUEST.fullmatch(header) or steers_a_cache(header))


@lru_cache(maxsize=256)
def _routes(header: str) -> bool:
    return _lasts(header) and not (names_a_conversation(header) or header.endswith("-beta"))


def is_on_a_plan(reading: Reading, host: Host) -> bool:
    """A subscription that is sold as a key, and whose terms keep it to coding tools."""
    is_its_key = reading.credential.secret.startswith(_PLAN_KEYS)
    return is_its_key or is_a_plans_url(reading.capture.url, host)


def is_a_plans_url(url: str, host: Host) -> bool:
    path = urlsplit(url).path + "/"
    return _PLAN_PATH.search(path) is not None or path.startswith(host.plan_paths)


def borrowed_route(reading: Reading, host: Host) -> ApiRoute | None:
    """The way that this request went, if our probes may and can go the same way."""
    capture, exchange = reading.capture, reading.exchange
    # Whatever model Bedrock serves through Invoke, it serves through Converse too.
    dialect = PROBE_DIALECTS.get(exchange.dialect.replace("-invoke", "-converse"))
    may_borrow = reading.credential.borrowable and not is_on_a_plan(reading, host)
    if not (dialect and exchange.target.model and may_borrow):
        return None
    if not (address := _address(dialect, capture.url)):
        return None
    base_url, query = address
    headers = {name: value for name, value in capture.request_headers.items() if _routes(name)}
    pin, gateway = reading.request.provider_pin, gateway_in(capture)
    return ApiRoute(exchange.target, dialect, base_url, headers, query, pin, gateway)


@lru_cache(maxsize=16)
def _address(dialect: ProbeDialect, url: str) -> tuple[str, str] | None:
    """The base URL and the query. None for a path that we do not know how to take apart."""
    base_url, parts = dialect.base_url(url), urlsplit(url)
    if urlsplit(base_url).path == parts.path.rstrip("/"):
        return None
    kept = [pair for pair in parse_qsl(parts.query) if pair[0] in _KEPT_PARAMETERS]
    return base_url, urlencode(kept)

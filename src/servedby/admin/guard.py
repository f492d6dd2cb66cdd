"""Who may use the admin port. On loopback it has no login, so other sites must be kept out."""

import hmac
import ipaddress
from collections.abc import Callable

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from servedby.admin import scores, traces
from servedby.admin.context import AdminContext, not_found, refusal
from servedby.config import Config
from servedby.config.hosts import ModelHosts
from servedby.core.urls import Address

_HEALTH_PATHS = ("/healthz", "/readyz")
_NEEDS_TOKEN = "Send admin_token as a Bearer token."
_FOREIGN_HOST = "Add this host to admin_hosts in the config."
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
        "require-trusted-types-for 'script'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(context: Callable[[], AdminContext]) -> Middleware:
    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        config, token = context().config, context().admin_token
        if request.path == traces.PATH:
            _check_exporter(request, config, token)
            return await handler(request)
        is_scrape = request.path == "/metrics"
        # Beyond loopback, Prometheus knows us by whatever name its network gives us.
        is_exempt = request.path in _HEALTH_PATHS or (is_scrape and not config.admin.is_loopback)
        if not is_exempt and not _is_own_name(request.host, config):
            raise refusal(403, "foreign_host", _FOREIGN_HOST)
        if (is_scrape or request.path.startswith("/api/")) and not _may_enter(request, token):
            raise refusal(401, "needs_token", _NEEDS_TOKEN)
        if request.method not in ("GET", "HEAD") and not _is_own_write(request):
            raise refusal(403, "cross_site", "Send application/json, and from no other site.")
        if request.match_info.http_exception and request.path.startswith("/api/"):
            raise not_found("route")
        return await handler(request)

    return check


def _check_exporter(request: web.Request, config: Config, token: str | None) -> None:
    """Beyond loopback it knows us by any name. No page is one, and a page's POST has an origin."""
    if config.admin.is_loopback and not _is_own_name(request.host, config):
        raise traces.refused(request, 403, _FOREIGN_HOST)
    if not _may_enter(request, token):
        raise traces.refused(request, 401, _NEEDS_TOKEN)
    if "Origin" in request.headers or request.headers.get("Sec-Fetch-Site", "none") != "none":
        raise traces.refused(request, 403, "Spans are not taken from web pages.")


def _may_enter(request: web.Request, token: str | None) -> bool:
    given = request.headers.get("Authorization", "").encode(errors="replace")
    return not token or hmac.compare_digest(given, f"Bearer {token}".encode())


def _is_own_name(host: str, config: Config) -> bool:
    """A foreign name that resolves to us would make its site's scripts our own."""
    try:
        address = Address.of_url(f"http://{host}")
    except ValueError:
        return False
    if address.is_loopback or address.host == config.admin.host:
        return True
    try:
        ipaddress.ip_address(address.host)
    except ValueError:
        return address in ModelHosts(config.admin_hosts)
    return not config.admin.is_loopback or address in ModelHosts(config.admin_hosts)


def _is_own_write(request: web.Request) -> bool:
    origin = request.headers.get("Origin")
    # `curl -d` and urllib call any body a form. A browser's POST, unlike theirs, has an origin.
    is_from_a_program = request.path == scores.PATH and origin is None
    return (
        (request.content_type == "application/json" or is_from_a_program)
        and request.headers.get("Sec-Fetch-Site", "none") in ("same-origin", "none")
        and (origin is None or origin.partition("://")[2] == request.host)
    )

"""Notes what a request calls its app, and takes out the header that is meant for us alone."""

from weakref import WeakKeyDictionary

from mitmproxy import connection, http

from servedby.addons.flows import PROXY_USER
from servedby.core.apps import FLOW_KEY, HEADER
from servedby.core.logins import app_in, given_login


class AppNames:
    def __init__(self) -> None:
        self._of_tunnel: WeakKeyDictionary[connection.Client, list[str]] = WeakKeyDictionary()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        self._of_tunnel[flow.client_conn] = _take_names(flow)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if names := _take_names(flow) + self._of_tunnel.get(flow.client_conn, []):
            flow.metadata[FLOW_KEY] = names


def _take_names(flow: http.HTTPFlow) -> list[str]:
    headers = flow.request.headers
    if names := headers.get_all(HEADER)[:1]:
        del headers[HEADER]
    return [*names, user] if (user := _proxy_user(flow)) else names


def _proxy_user(flow: http.HTTPFlow) -> str | None:
    """In a stock mitmproxy the login is not ours to check: its `proxyauth` does, or nobody."""
    user: str | None = flow.metadata.get(PROXY_USER)
    if user is not None:
        return user
    if checked := flow.metadata.get("proxyauth"):
        return app_in(checked[0].encode(), None)
    return app_in(given_login(flow.request.headers.get("proxy-authorization", "")), None)

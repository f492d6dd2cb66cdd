"""Who may use the proxy, and for which hosts. Unlike observation, this does not fail open."""

import base64
from weakref import WeakSet

from mitmproxy import connection, http

from servedby.addons.flows import PROXY_USER, address_of
from servedby.config.hosts import ModelHosts
from servedby.core.logins import app_in, given_login

_HEADER = "proxy-authorization"


def basic(login: str) -> str:
    return f"Basic {base64.b64encode(login.encode()).decode()}"


class Access:
    def __init__(self) -> None:
        self.login: str | None = None
        self.reachable: ModelHosts | None = None
        """None for all hosts."""
        self._admitted: WeakSet[connection.Client] = WeakSet()

    def http_connect(self, flow: http.HTTPFlow) -> None:
        flow.response = self._refusal(flow)
        if flow.response is None:
            self._admitted.add(flow.client_conn)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if refusal := self._refusal(flow):
            flow.response, flow.request.stream = refusal, False

    def _refusal(self, flow: http.HTTPFlow) -> http.Response | None:
        headers = flow.request.headers
        if _HEADER in headers:
            app = app_in(given_login(headers.pop(_HEADER)), self.login)
        else:
            app = None if self.login else ""
        flow.metadata[PROXY_USER] = app or ""
        if app is None and flow.client_conn not in self._admitted:
            challenge = {"proxy-authenticate": 'Basic realm="servedby"'}
            return http.Response.make(407, "servedby needs its proxy_login.\n", challenge)
        if self.reachable and address_of(flow) not in self.reachable:
            return http.Response.make(403, "servedby: this host is not listed under `tunnel`.\n")
        return None

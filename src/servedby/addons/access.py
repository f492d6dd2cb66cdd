"""Who may use the proxy, and for which hosts. Unlike observation, this does not fail open."""

import base64
import hmac
from weakref import WeakSet

from mitmproxy import connection, http

from servedby.addons.flows import address_of
from servedby.config.hosts import ModelHosts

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
        given = headers.pop(_HEADER).encode(errors="replace") if _HEADER in headers else b""
        needs_login = self.login and flow.client_conn not in self._admitted
        if needs_login and not hmac.compare_digest(given, basic(self.login or "").encode()):
            challenge = {"proxy-authenticate": 'Basic realm="servedby"'}
            return http.Response.make(407, "servedby needs its proxy_login.\n", challenge)
        if self.reachable and address_of(flow) not in self.reachable:
            return http.Response.make(403, "servedby: this host is not listed under `tunnel`.\n")
        return None

"""Goes through a corporate proxy. Its password reaches that proxy, and nobody else."""

from urllib.parse import unquote, urlsplit
from weakref import WeakSet

from mitmproxy import connection, http
from mitmproxy.net import server_spec
from mitmproxy.proxy.mode_specs import UpstreamMode

from servedby.addons.access import basic
from servedby.core.errors import SetupError
from servedby.core.urls import Address


class Chain:
    def __init__(self, url: str) -> None:
        try:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname:
                raise ValueError
            self.address = f"{parts.scheme}://{Address.of_url(url)}"
            self._via = server_spec.parse(self.address, "http")
        except ValueError:
            raise SetupError(
                "via: write http://HOST:PORT, or http://USER:PASSWORD@HOST:PORT."
            ) from None
        login = f"{unquote(parts.username or '')}:{unquote(parts.password or '')}"
        self._headers = {"proxy-authorization": basic(login)} if parts.username else {}
        self._tunnelled: WeakSet[connection.Client] = WeakSet()

    def http_connected(self, flow: http.HTTPFlow) -> None:
        self._tunnelled.add(flow.client_conn)

    def http_connect_upstream(self, flow: http.HTTPFlow) -> None:
        flow.request.headers.update(self._headers)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if flow.server_conn.via is None:  # In base-URL mode.
            flow.server_conn.via = self._via
        self.request(flow)

    def request(self, flow: http.HTTPFlow) -> None:
        """Once more, since a reroute replaces the headers. In a tunnel it would reach the host."""
        is_forwarded = isinstance(flow.client_conn.proxy_mode, UpstreamMode)
        if (
            is_forwarded
            and flow.request.scheme == "http"
            and flow.client_conn not in self._tunnelled
        ):
            flow.request.headers.update(self._headers)

"""Base-URL mode: puts requests under the path of the upstream's URL."""

from urllib.parse import urlsplit

from mitmproxy import http

from servedby.core.urls import with_query


class BasePath:
    def __init__(self, upstream_url: str) -> None:
        self._base = urlsplit(upstream_url)

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        if (path := flow.request.path) != "*":  # It names the server, or opens HTTP/2.
            flow.request.path = with_query(under(self._base.path, path), self._base.query)


def under(base: str, path: str) -> str:
    """Join without repeating what both have, as apps' base URLs may or may not end in /v1."""
    for start in (index for index, char in enumerate(base) if char == "/"):
        if path.startswith(base[start:] + "/"):
            return base[:start] + path
    return base + path

"""Base-URL mode: puts requests under the path of the upstream's URL."""

from urllib.parse import urlsplit

from mitmproxy import http


class BasePath:
    def __init__(self, upstream_url: str) -> None:
        self._base = urlsplit(upstream_url).path

    def requestheaders(self, flow: http.HTTPFlow) -> None:
        flow.request.path = under(self._base, flow.request.path)


def under(base: str, path: str) -> str:
    """Join without repeating what both have, as apps' base URLs may or may not end in /v1."""
    for start in (index for index, char in enumerate(base) if char == "/"):
        if path.startswith(base[start:] + "/"):
            return base[:start] + path
    return base + path

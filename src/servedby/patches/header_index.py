"""mitmproxy scans all fields for each look-up, and raises for each header that is absent."""

from functools import lru_cache
from typing import Any

from mitmproxy import http

from servedby.patches.patch import Applied, require


class _Indexed:
    fields: tuple[tuple[bytes, bytes], ...]

    def get_all(self, name: str | bytes) -> list[str]:
        values = _index_of(self).get(_key(name))
        return [value.decode("utf-8", "surrogateescape") for value in values] if values else []

    def get(self, name: str | bytes, default: Any = None) -> Any:
        values = _index_of(self).get(_key(name))
        return b", ".join(values).decode("utf-8", "surrogateescape") if values else default

    def __contains__(self, name: str | bytes) -> bool:
        return _key(name) in _index_of(self)


def _index_of(headers: _Indexed) -> dict[bytes, list[bytes]]:
    index: dict[bytes, list[bytes]]
    indexed, index = headers.__dict__.get("_index", (None, {}))
    if indexed is not headers.fields:  # Every change replaces the tuple.
        index = {}
        for key, value in headers.fields:
            index.setdefault(key.lower(), []).append(value)
        headers.__dict__["_index"] = headers.fields, index
    return index


@lru_cache(maxsize=256)
def _key(name: str | bytes) -> bytes:
    return (name.encode("utf-8", "surrogateescape") if isinstance(name, str) else name).lower()


def apply(patch: Applied) -> None:
    for name in ("get_all", "get", "__contains__"):
        patch.replace(http.Headers, name, getattr(_Indexed, name))


async def check() -> None:
    headers = http.Headers([(b"A", b"1")])
    seen = [headers.get("a")]
    for change in (headers.add, headers.__setitem__, headers.pop):
        change("a", "2")
        seen.append(headers.get("A"))
    require(seen == ["1", "1, 2", "2", None], "the index missed a change")

"""mitmproxy scans all fields for each look-up, and raises for each header that is absent."""

from typing import Any

from mitmproxy import http

from servedby.patches.patch import Applied, require


class _Indexed:
    fields: tuple[tuple[bytes, bytes], ...]

    def get_all(self, name: str | bytes) -> list[str]:
        # Every change replaces the tuple.
        indexed, index = self.__dict__.get("_index", (None, None))
        if indexed is not self.fields:
            index = {}
            for key, value in self.fields:
                index.setdefault(key.lower(), []).append(value)
            self.__dict__["_index"] = self.fields, index
        key = name.encode("utf-8", "surrogateescape") if isinstance(name, str) else name
        values = index.get(key.lower())
        return [value.decode("utf-8", "surrogateescape") for value in values] if values else []

    def get(self, name: str | bytes, default: Any = None) -> Any:
        return ", ".join(values) if (values := self.get_all(name)) else default

    def __contains__(self, name: str | bytes) -> bool:
        return bool(self.get_all(name))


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

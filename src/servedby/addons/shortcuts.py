"""Cheaper ways to do what takes much of mitmproxy's time and memory for a request.

Each stands in for one of its internals, with the same results, and has a test in
`tests/addons/test_shortcuts.py`. A stock mitmproxy that loads our script gets none of them.
"""

import inspect
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any

from mitmproxy import addonmanager, exceptions, hooks, http
from mitmproxy.proxy.layers.tls import TLSLayer
from mitmproxy.proxy.layers.websocket import WebsocketConnection

SLICE_BYTES = 2**16


class DirectHooks(addonmanager.AddonManager):
    """Looks up who has a hook once, and not for each event. Addons must all be added before."""

    def __init__(self, master: Any) -> None:
        super().__init__(master)  # type: ignore[no-untyped-call]
        self._handlers: dict[str, list[Callable[..., Any]]] = {}

    async def trigger_event(self, event: hooks.Hook) -> None:
        if (handlers := self._handlers.get(event.name)) is None:
            handlers = self._handlers[event.name] = [
                handler for addon in self.chain for _, handler in self._iter_hooks(addon, event)
            ]
        arguments = event.args() if handlers else []
        for handler in handlers:
            try:
                if (result := handler(*arguments)) is not None and inspect.isawaitable(result):
                    await result
            except exceptions.AddonHalt:
                return
            except Exception:
                with addonmanager.safecall():
                    raise


class _Indexed:
    """mitmproxy scans all fields for each look-up, and raises for each header that is absent."""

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


class _GrowingFrames(list[bytearray]):
    """mitmproxy adds each read to a WebSocket frame's bytes, which copies all that came before."""

    def append(self, frame: bytes | bytearray) -> None:
        super().append(bytearray(frame))

    @classmethod
    def keep(cls, connection: Any, frames: list[bytes]) -> None:
        connection._frames = cls(map(bytearray, frames))


@cache
def take_shortcuts() -> None:
    for name in ("get_all", "get", "__contains__"):
        setattr(http.Headers, name, getattr(_Indexed, name))

    # It checks the type of each field of each message, as an aid to debugging addons.
    http.MessageData.__post_init__ = lambda _: None  # type: ignore[method-assign]

    WebsocketConnection.frame_buf = property(attrgetter("_frames"), _GrowingFrames.keep)  # type: ignore[assignment]

    send_data = TLSLayer.send_data

    def in_slices(layer: TLSLayer, data: bytes) -> Any:
        """A connection's buffer never shrinks, and would stay as large as its largest request."""
        for start in range(0, len(data) or 1, SLICE_BYTES):
            yield from send_data(layer, data[start : start + SLICE_BYTES])

    TLSLayer.send_data = in_slices  # type: ignore[assignment,method-assign]

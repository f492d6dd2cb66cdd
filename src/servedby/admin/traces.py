"""`POST /v1/traces`: OTLP over HTTP. A 200 means that the spans are in the store."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from aiohttp import web
from aiohttp.http import HttpProcessingError

from servedby.admin.context import AdminContext
from servedby.spans import otlp
from servedby.spans.span import Span

log = logging.getLogger(__name__)

PATH = "/v1/traces"
MAX_REQUEST_BYTES = 32 * 2**20
_MAX_HELD_BYTES = 2 * MAX_REQUEST_BYTES
_READ_TIMEOUT_S = 30.0
_RETRY_AFTER_S = 2
# aiohttp undoes these as we read.
_ENCODINGS = ("", "identity", "gzip", "deflate", "zstd")

type StoreSpans = Callable[[Sequence[Span]], Awaitable[bool]]
"""False if they could not all be stored just now."""


def refused(request: web.Request, status: int, message: str) -> web.HTTPException:
    kind = otlp.PROTOBUF if request.content_type == otlp.PROTOBUF else otlp.JSON
    headers = {401: {"WWW-Authenticate": "Bearer"}, 503: {"Retry-After": str(_RETRY_AFTER_S)}}
    error = web.HTTPBadRequest(headers=headers.get(status))
    error.set_status(status)
    error.body, error.content_type, error.charset = otlp.failure(kind, message), kind, None
    return error


class TraceReceiver:
    def __init__(self, context: Callable[[], AdminContext], store: StoreSpans) -> None:
        self._context, self._store = context, store
        # One at a time: decoded, a request takes several times its size.
        self._thread = ThreadPoolExecutor(1)
        self._held_bytes = 0
        self._reported: set[int] = set()

    async def receive(self, request: web.Request) -> web.Response:
        self._check(request)
        body = bytearray()
        try:
            await self._read(request, body)
            decoded = await self._decode(request, body)
            if decoded.spans and not await self._store(decoded.spans):
                raise self._refused(request, 503, "The spans cannot be stored just now.")
        finally:
            self._held_bytes -= len(body)
        kind = request.content_type
        return web.Response(body=otlp.success(kind, decoded.rejected), content_type=kind)

    def _check(self, request: web.Request) -> None:
        if not self._context().config.otlp:
            raise self._refused(request, 404, "Start servedby with --otlp to send it spans.")
        if request.content_type not in (otlp.PROTOBUF, otlp.JSON):
            raise self._refused(request, 415, f"Send {otlp.PROTOBUF} or {otlp.JSON}.")
        if request.headers.get("Content-Encoding", "").lower() not in _ENCODINGS:
            raise self._refused(request, 415, "Pack the request with gzip, or not at all.")

    async def _read(self, request: web.Request, body: bytearray) -> None:
        try:
            async with asyncio.timeout(_READ_TIMEOUT_S):
                async for chunk in request.content.iter_any():
                    body += chunk
                    self._held_bytes += len(chunk)
                    if len(body) > MAX_REQUEST_BYTES:
                        advice = "Send smaller batches: a request may unpack to 32 MB."
                        raise self._refused(request, 413, advice)
                    if self._held_bytes > _MAX_HELD_BYTES:
                        raise self._refused(request, 503, "Too many spans are waiting.")
        except (TimeoutError, ConnectionError):
            raise self._refused(request, 503, "The request did not arrive whole.") from None
        except (web.RequestPayloadError, HttpProcessingError):
            raise self._refused(request, 400, "The request cannot be unpacked.") from None

    async def _decode(self, request: web.Request, body: bytearray) -> otlp.Decoded:
        decode = otlp.from_json if request.content_type == otlp.JSON else otlp.from_protobuf
        loop = asyncio.get_running_loop()
        try:
            return await loop.run_in_executor(self._thread, lambda: decode(bytes(body)))
        except otlp.NotOtlpError as error:
            status = 413 if isinstance(error, otlp.TooLargeError) else 400
            raise self._refused(request, status, f"The request is refused: {error}.") from None

    def _refused(self, request: web.Request, status: int, message: str) -> web.HTTPException:
        """Exporters tell of it only in the app's own log, if at all."""
        if status not in self._reported:
            self._reported.add(status)
            log.warning("Spans were refused with status %d. %s", status, message)
        return refused(request, status, message)

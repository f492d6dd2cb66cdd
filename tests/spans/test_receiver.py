"""The admin port's route, with the real intake and store behind it."""

import asyncio
import gzip
import json
from contextlib import asynccontextmanager
from io import BytesIO
from types import SimpleNamespace

import pytest
from aiohttp.test_utils import TestClient, TestServer
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from servedby.admin import traces
from servedby.admin.app import make_app
from servedby.config import Config
from servedby.metrics.live import Metrics
from servedby.spans.otlp import JSON, PROTOBUF
from servedby.store import StoreUnavailableError
from servedby.worker import intake as intake_module
from servedby.worker.ingest import Ingest
from servedby.worker.intake import Intake
from tests.support import wire
from tests.support.spans import as_protobuf, request, span


@asynccontextmanager
async def receiver(store, token=None, **settings):
    config, metrics, confirmed = Config.model_validate({"otlp": True} | settings), Metrics(), []
    ingest = Ingest(store, wire.HASHER, config)
    intake = Intake(ingest, metrics, lambda _, n: confirmed.append(n), has_replicas=False)
    context = SimpleNamespace(config=config, admin_token=token)
    app = make_app(store, metrics.registry, lambda: context, intake.store_spans)
    running = asyncio.create_task(intake.run())
    async with TestClient(TestServer(app)) as client:

        async def post(body, kind=JSON, **headers):
            headers = {name.replace("_", "-"): value for name, value in headers.items()}
            data = BytesIO(wire.as_bytes(body))
            answer = await client.post(
                traces.PATH, data=data, headers={"Content-Type": kind} | headers
            )
            return answer.status, answer.content_type, await answer.read()

        yield post
    intake.close()
    await running
    assert sum(confirmed) == 0, "The proxy would take these for its own captures."


def post_once(store, *arguments, token=None, settings=None, **headers):
    async def run():
        async with receiver(store, token, **settings or {}) as post:
            return await post(*arguments, **headers)

    return asyncio.run(run())


def test_a_200_means_that_all_are_stored(installation, store):
    padded = [span() for _ in range(250)] + [span({"db.statement": "x" * 2**21})]
    packed = gzip.compress(as_protobuf(request(*padded)))

    assert post_once(store, packed, PROTOBUF, content_encoding="gzip") == (200, PROTOBUF, b"")
    assert post_once(store, request(*padded[:9], span())) == (200, JSON, b"{}")
    assert post_once(store, b"", PROTOBUF) == (200, PROTOBUF, b"")
    assert installation.rows("status")[0]["exchanges"] == 251


def test_spans_without_ids_or_times_are_counted_as_rejected(installation, store):
    body = request(span(), span(traceId="0" * 32), span(startTimeUnixNano="0"), span(time=9e9))

    as_json, binary = post_once(store, body), post_once(store, as_protobuf(body), PROTOBUF)

    assert json.loads(as_json[2])["partialSuccess"]["rejectedSpans"] == "3"
    assert ExportTraceServiceResponse.FromString(binary[2]).partial_success.rejected_spans == 3
    assert len(installation.rows("log")) == 1


@pytest.mark.parametrize(
    ("body", "kind", "headers", "status"),
    [
        (b"{", JSON, {}, 400),
        (b'{"resourceSpans": {}}', JSON, {}, 400),
        (b'{"resource_spans": []}', JSON, {}, 400),
        (b"\xff\xff", PROTOBUF, {}, 400),
        (b"not gzip", PROTOBUF, {"content_encoding": "gzip"}, 400),
        (gzip.compress(bytes(2**26), 1), PROTOBUF, {"content_encoding": "gzip"}, 413),
        (b"{}", "text/plain", {}, 415),
        (b"{}", JSON, {"content_encoding": "snappy"}, 415),
        (b"{}", JSON, {"origin": "https://site.example"}, 403),
        (b"", PROTOBUF, {"host": "site.example"}, 403),
        (b"", PROTOBUF, {"token": "right", "authorization": "Bearer wrong"}, 401),
        (b"{}", JSON, {"settings": {"otlp": False}}, 404),
    ],
    ids=lambda value: "" if isinstance(value, bytes) else None,
)
def test_a_refusal_is_a_status_in_the_requests_encoding(store, body, kind, headers, status):
    answer = post_once(store, body, kind, **headers)

    assert answer[:2] == (status, PROTOBUF if kind == PROTOBUF else JSON)
    if kind == PROTOBUF:
        assert Status.FromString(answer[2]).message
    else:
        assert json.loads(answer[2])["message"]


def test_in_a_cluster_an_exporter_may_use_any_name(store):
    headers = {"host": "servedby.monitoring:9464", "authorization": "Bearer right"}

    answer = post_once(store, b"{}", token="right", settings={"admin": "0.0.0.0:9464"}, **headers)

    assert answer[0] == 200


def test_too_much_at_once_can_be_sent_again(store, monkeypatch):
    monkeypatch.setattr(traces, "_MAX_HELD_BYTES", 100)

    async def run():
        async with receiver(store) as post:
            return [(await post(body))[0] for body in (request(span()), b"{}")]

    assert asyncio.run(run()) == [503, 200]


def test_spans_sent_again_after_an_outage_count_once(installation, store, monkeypatch):
    monkeypatch.setattr(intake_module, "_STORE_RETRY_S", 0.01)
    body = request(*(span() for _ in range(150)))

    def unavailable(*_):
        raise StoreUnavailableError("The disk is full.")

    async def run():
        async with receiver(store) as post:
            with monkeypatch.context() as outage:
                outage.setattr(type(store), "write", unavailable)
                assert [(await post(body))[0] for _ in range(2)] == [503, 503]
            while (await post(body))[0] == 503:
                await asyncio.sleep(0.01)

    asyncio.run(asyncio.wait_for(run(), 60))

    assert installation.rows("status")[0]["exchanges"] == 150

import asyncio

import aiohttp
import pytest
from aiohttp import web
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from servedby.actions.delivery import check
from servedby.actions.dispatcher import Dispatcher
from servedby.config import Config
from servedby.config.actions import Channel
from servedby.core.errors import SetupError
from servedby.spans import otlp
from tests.support import wire
from tests.support.spans import chat, decoded, span
from tests.support.traffic import START


def dispatch(store, backend, now):
    channel = {"to": "otlp", "url": backend.url, "secret": "Authorization=Basic%20a=,x-team=b"}
    config = Config.model_validate({"notify": [channel]})
    dispatcher = Dispatcher(store, config, aiohttp.ClientSession, lambda: now)

    async def look():
        await asyncio.gather(*(dispatcher.carry_out(*job) for job in dispatcher.claim()))

    asyncio.run(look())


def span_in(seen):
    [sent] = ExportTraceServiceRequest.FromString(seen.body).resource_spans[0].scope_spans[0].spans
    return sent


def test_an_incident_joins_the_trace_of_its_evidence(store, pipeline, plain_upstream):
    [evidence] = decoded(span(chat({"gen_ai.response.model": "gpt-4o-mini"}), time=START))
    pipeline.feed(evidence)

    for after_s, status in ((1, 503), (60, 200), (600, 200)):
        plain_upstream.answer = lambda _, status=status: web.Response(status=status)
        dispatch(store, plain_upstream, START + after_s)

    refused, taken = plain_upstream.seen
    sent = span_in(taken)
    assert (taken.path, taken.headers["content-type"]) == ("/v1/traces", otlp.PROTOBUF)
    assert (taken.headers["authorization"], taken.headers["x-team"]) == ("Basic a=", "b")
    assert (sent.trace_id.hex(), sent.parent_span_id.hex()) == (evidence.trace_id, evidence.span_id)
    assert sent.span_id == span_in(refused).span_id
    assert sent.name == "servedby model_mismatch opened"
    assert "gpt-4o-mini" in sent.status.message
    assert otlp.from_protobuf(taken.body) == otlp.Decoded(), "A Collector may send it back to us."


def test_without_one_it_has_a_trace_of_its_own(store, pipeline, plain_upstream):
    pipeline.feed(wire.capture(response=wire.chat_answer("gpt-4o-mini"), time=START))

    dispatch(store, plain_upstream, START + 1)

    sent = span_in(plain_upstream.seen[0])
    assert (len(sent.trace_id), sent.parent_span_id) == (16, b"")


@pytest.mark.parametrize("secret", ["Bearer hunter2", "a=hunter2%0D%0Ab: c"])
def test_headers_that_cannot_be_sent_are_refused_unquoted(secret):
    with pytest.raises(SetupError, match="name=value") as refusal:
        check(Channel(to="otlp", url="http://127.0.0.1:4318", secret=secret))

    assert "hunter2" not in str(refusal.value)

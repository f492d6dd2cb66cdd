"""An app with the real SDK, exporter and instrumentations. Arguments: the instrumentations.

It is set up by the usual OPENAI_* and OTEL_* variables, and prints each call's trace id.
"""

import contextlib
import importlib
import sys

import openai
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

INSTRUMENTATIONS = {
    "official": "opentelemetry.instrumentation.openai_v2",
    "openinference": "openinference.instrumentation.openai",
    "openllmetry": "opentelemetry.instrumentation.openai",
}
MESSAGES = [
    {"role": "system", "content": "You are a confidential clerk."},
    {"role": "user", "content": "Where is the secret zebra?"},
]
TOOLS = [{"type": "function", "function": {"name": "find", "parameters": {"type": "object"}}}]
STREAM = {"stream": True, "stream_options": {"include_usage": True}}
CALLS = {
    "plain": {"max_tokens": 300},
    "streamed": STREAM,
    "streamed-uncounted": {"stream": True},
    "tool": {"tools": TOOLS},
    "streamed-tool": {"tools": TOOLS, **STREAM},
    "refused": {},
}


def main():
    provider = TracerProvider()
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    for name in sys.argv[1:]:
        importlib.import_module(INSTRUMENTATIONS[name]).OpenAIInstrumentor().instrument()
    client, tracer = openai.OpenAI(max_retries=0), provider.get_tracer("app")
    for name, more in CALLS.items():
        with tracer.start_as_current_span(name) as span, contextlib.suppress(openai.APIError):
            print(f"{span.get_span_context().trace_id:032x}")
            answer = client.chat.completions.create(
                model="gpt-4o", messages=MESSAGES, extra_headers={"x-case": name}, **more
            )
            for _ in answer if more.get("stream") else ():
                pass
    provider.shutdown()


if __name__ == "__main__":
    main()

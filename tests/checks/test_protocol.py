import pytest

from tests.support import wire
from tests.support.wire import capture, chat_answer, chat_chunk, chat_request, sse

ENGLISH = "The function returns a list of the matching rows, sorted by their date of creation."


def tool_answer(arguments="{}", finish="tool_calls"):
    call = {"index": 0, "id": "1", "function": {"name": "read", "arguments": arguments}}
    return sse(chat_chunk({"tool_calls": [call]}), chat_chunk({}, finish), "[DONE]")


def thinking(model="claude-sonnet-4-5", *, streamed, signed=True):
    block = {"type": "thinking", "thinking": "Hm", "signature": "c2ln" * signed}
    response = wire.messages_answer(model, content=[block, {"type": "text", "text": "Hi"}])
    if streamed:
        start, *rest = wire.messages_events(model)
        opening = {
            "type": "content_block_start",
            "index": 9,
            "content_block": block | {"signature": ""},
        }
        delta = {"type": "signature_delta", "signature": "c2ln"}
        signature = [{"type": "content_block_delta", "index": 9, "delta": delta}] * signed
        response = sse(start, opening, *signature, *rest)
    return capture(chat_request(model), response, wire.MESSAGES_URL)


def test_a_dropped_tool_call_is_a_protocol_fault(pipeline):
    """Field case 12, after its control."""
    pipeline.feed(*(capture(response=tool_answer()) for _ in range(30)))
    assert pipeline.kinds() == []

    [broken] = pipeline.feed(capture(response=sse(chat_chunk({}, "tool_calls"), "[DONE]")))

    assert broken.faults == ("missing_tool_call",)
    assert pipeline.kinds() == [("protocol_fault", "upstream", "open")]
    pipeline.feed(*(capture(response=tool_answer()) for _ in range(50)))
    assert pipeline.kinds() == [("protocol_fault", "upstream", "resolved")]


def test_a_lost_signature_is_reported_for_the_streaming_path_only(pipeline):
    """Field case 13, after its controls."""
    pipeline.feed(thinking(streamed=True), thinking(streamed=False))
    pipeline.feed(thinking("deepseek-v4-pro", streamed=True, signed=False))
    assert pipeline.kinds() == []

    pipeline.feed(thinking(streamed=True, signed=False))
    pipeline.feed(*(thinking(streamed=False) for _ in range(60)))

    assert pipeline.kinds() == [("protocol_fault", "upstream", "open")]
    assert " streamed answers had lost the signature" in pipeline.incidents()[0].summary


@pytest.mark.parametrize(
    ("fault", "broken", "whole"),
    [
        ("invalid_tool_arguments", tool_answer('{"a": 1}{"a": 1}'), tool_answer('{"a": 1}')),
        ("unfinished_stream", wire.chat_stream()[:3], wire.chat_stream()),
        ("stray_script", chat_answer(text=f"{ENGLISH} สวัสดี Then it"), chat_answer(text=ENGLISH)),
    ],
)
def test_faults_that_happen_now_and_then_need_three_in_twenty(pipeline, fault, broken, whole):
    for _ in range(4):
        [lone, *_] = pipeline.feed(*(capture(response=r) for r in [broken, *[whole] * 15]))
    assert (lone.faults, pipeline.kinds()) == ((fault,), [])

    pipeline.feed(*(capture(response=broken) for _ in range(10)))

    assert pipeline.kinds() == [("protocol_fault", "upstream", "open")]
    assert pipeline.evidence()[0]["fault"] == fault


@pytest.mark.parametrize(
    "innocent",
    [
        capture(response=tool_answer('{"a": ', finish="length")),
        capture(response=tool_answer("")),
        capture(response=wire.chat_stream()[:2], cut_short="aborted"),
        capture(
            chat_request(prompt="Translate hello to Thai"), chat_answer(text=f"{ENGLISH} สวัสดี")
        ),
        capture(chat_request(prompt="What is สวัสดี?"), chat_answer(text=f"{ENGLISH} สวัสดี")),
        capture(response=chat_answer(text=f"{ENGLISH} Tokyo (東京) is large.")),
        capture(response=chat_answer(text="这个函数返回一个 list，里面是所有匹配的行。")),
        capture(response=chat_answer(text=f"{ENGLISH} Let θ be π/2, café 🎉")),
    ],
)
def test_what_only_looks_like_a_fault_is_none(pipeline, innocent):
    assert pipeline.feed(innocent)[0].faults == ()


def test_a_fault_that_is_usual_raises_nothing_when_it_bunches_and_does_when_it_grows(pipeline):
    def answers(pattern):
        texts = (
            "The weather is fine สวัส and mild all week long." if odd else "Fine." for odd in pattern
        )
        return [wire.capture(response=wire.chat_answer(text=text)) for text in texts]

    pipeline.feed(*answers(([False] * 79 + [True]) * 25), *answers([False] * 20 + [True] * 3))
    assert pipeline.kinds() == []

    pipeline.feed(*answers([True, False] * 10))
    assert pipeline.kinds() == [("protocol_fault", "upstream", "open")]

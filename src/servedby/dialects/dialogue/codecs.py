"""Every codec, and how to ask and read a turn with one."""

from collections.abc import Callable

from servedby.dialects.captures import response_body
from servedby.dialects.dialogue.chat import ChatCodec
from servedby.dialects.dialogue.codec import USUAL_MAX_TOKENS, Codec
from servedby.dialects.dialogue.gemini import GeminiCodec
from servedby.dialects.dialogue.messages import MessagesCodec
from servedby.dialects.dialogue.parts import Call, Dialogue, Message, Part, Text
from servedby.dialects.dialogue.responses import ResponsesCodec
from servedby.dialects.fields import Json
from servedby.dialects.probing import Question
from servedby.dialects.quirks import Quirks
from servedby.dialects.reading import Reading

CODECS: dict[str, Codec] = {
    codec.name: codec for codec in (ChatCodec(), ResponsesCodec(), MessagesCodec(), GeminiCodec())
}


def next_turn(
    dialogue: Dialogue, dialect: str, on_loss: Callable[[set[str]], None] = lambda _: None
) -> Question:
    def compose(model: str, quirks: Quirks) -> Json:
        codec = CODECS[dialect if quirks.takes_tools_on_chat else ResponsesCodec.name]
        body, lost = codec.write(dialogue, model, quirks)
        on_loss(lost)
        return body

    # Not `wants_answer`: that would lower the model's effort, which is part of what is tested.
    limit = dialogue.max_tokens or USUAL_MAX_TOKENS
    return Question("", None, limit, 0.0, wants_answer=False, compose=compose)


def answer_of(reading: Reading, turn: int = 0) -> Message:
    """A stream, or an answer in an unexpected dialect, loses its signatures and gets our ids."""
    codec, events = CODECS.get(reading.exchange.dialect), response_body(reading.capture)[0].events
    reply = reading.reply
    if codec and events and not reading.exchange.streamed:
        answer = codec.read_answer(events[0].data)
        if len(answer.calls) == len(reply.tool_calls) and (answer.text or not reply.text):
            return answer
    said: list[Part] = [Text(reply.text)] if reply.text else []
    calls = (
        Call.of(f"call_{turn}_{index}", call.name, "".join(call.arguments))
        for index, call in enumerate(reply.tool_calls.values())
    )
    return Message("assistant", [*said, *calls])

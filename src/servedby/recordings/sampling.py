"""Keeps a sample of whole exchanges, if the user has asked for that. No header or URL is kept."""

from servedby.config.schema import CaptureSettings
from servedby.core.words import Outcome
from servedby.dialects.credentials import secrets_in
from servedby.dialects.dialogue.codecs import answer_of
from servedby.dialects.fields import as_object, parse_json
from servedby.dialects.reading import Reading
from servedby.store import Connection, captures
from servedby.store.captures import Recorded, RecordedCall
from servedby.text.redaction import Redactor
from servedby.text.refusals import is_refusal


def recorded(reading: Reading, settings: CaptureSettings) -> Recorded | None:
    """None unless it is in the sample. A conversation is in it whole, or not at all."""
    exchange, conversation = reading.exchange, reading.exchange.conversation or "0"
    is_answer = exchange.outcome is Outcome.OK and exchange.text_chars is not None
    is_drawn = int(conversation, 16) / 16 ** len(conversation) < settings.sample
    if reading.span or not (is_answer and is_drawn):
        return None
    redact = Redactor(secrets_in(reading.capture), settings.redact)
    answer = answer_of(reading)
    return Recorded(
        time=exchange.time,
        host=exchange.target.host,
        model=exchange.target.model,
        conversation=conversation,
        dialect=exchange.dialect,
        request=redact(as_object(parse_json(reading.request_json))),
        text=redact.text(reading.reply.text),
        calls=[
            RecordedCall(redact.text(call.name), redact(call.arguments, is_free=True))
            for call in answer.calls
        ],
        refusal=exchange.refusal or is_refusal(reading.reply.text),
        usage=exchange.usage,
        cost_usd=exchange.cost_usd,
    )


def keep(db: Connection, batch: list[Recorded], settings: CaptureSettings, now: float) -> None:
    for each in batch:
        captures.add(db, each, expires_at=now + settings.keep_s)
    if batch:
        captures.prune(db, now, settings.max_mb * 1e6)

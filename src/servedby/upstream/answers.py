"""What came back from a call of ours, in a form that is safe to store or show."""

from servedby.core.phrases import Phrase, phrase
from servedby.dialects.reading import Reading
from servedby.messages import say
from servedby.text.answers import without_thinking
from servedby.text.markup import printable
from servedby.text.redaction import Redactor


def failure_of(reading: Reading) -> Phrase:
    return phrase("problem.failed", status=reading.exchange.status, error=reading.exchange.error)


def explained_failure(reading: Reading) -> str:
    """With the provider's own words. They may quote the prompt, so this is shown and not stored."""
    message = printable(reading.credential.removed_from(reading.reply.error_message)[:200])
    return ": ".join(filter(None, (say(failure_of(reading)), Redactor([], []).text(message))))


def text_of(reading: Reading) -> str:
    """The answer as we may store it."""
    answer = reading.credential.removed_from(without_thinking(reading.reply.text))
    return answer.encode(errors="replace").decode()

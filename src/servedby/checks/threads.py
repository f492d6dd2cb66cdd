"""A thread is a line of requests, each going on from the one before. What do they change?

A side task may borrow a conversation's history for one request, to a small model or under another
prompt. So a change counts only once the thread has gone on with it, or if errors drove it
and the prompt is the same.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import Self

from servedby.core.exchange import Exchange
from servedby.core.words import Outcome
from servedby.dialects.reading import Reading
from servedby.identity.names import spelling
from servedby.text.scripts import main_script

_VARIES = "varies"
_MAX_ERRORS = 5
_CHARS_TO_TELL_A_SCRIPT = 500


class Settings(dict[str, str | None]):
    """What a client chooses for a request, under the words that a user would know them by."""

    @classmethod
    def of(cls, reading: Reading) -> Self:
        exchange, request = reading.exchange, reading.request
        is_prompt_unseen = request.previous_response_id or (reading.span and not request.turns)
        settings = cls(
            model=exchange.rerouted_from or exchange.target.model, effort=exchange.requested_effort
        )
        settings["client"] = exchange.client
        if exchange.prompt_hash or not is_prompt_unseen:
            settings["system prompt"] = exchange.prompt_hash
        return settings


@lru_cache(maxsize=64)
def _shared(*values: tuple[str, str | None]) -> Settings:
    """Thousands of threads are kept, and most have the same settings."""
    return Settings(values)


@dataclass(frozen=True, slots=True)
class Change:
    moves: dict[str, tuple[str | None, str | None]]
    """For each setting that changed, its value before and after."""
    errors: tuple[Exchange, ...] = ()

    @property
    def fallback(self) -> str | None:
        """The model that the client turned to after errors."""
        return self.moves["model"][1] if self.errors and "model" in self.moves else None


def differences(before: Settings, after: Settings) -> dict[str, tuple[str | None, str | None]]:
    return {
        name: (before[name], value)
        for name, value in after.items()
        if name in before and before[name] not in (value, _VARIES)
        if name != "model" or spelling(before[name] or "") != spelling(value or "")
    }


@dataclass(frozen=True, slots=True)
class Step:
    """Where an agent stands after a turn."""

    tool: str = ""
    """The first one that it called. With none, the user speaks next."""
    depth: int = 0
    """Turns with calls, since the user last spoke."""
    script: str = ""
    """In which the user last wrote."""

    def next(self, reading: Reading) -> "Step":
        turns, calls, script = reading.request.turns, reading.exchange.tool_calls, self.script
        if turns and not self.tool:
            script = main_script(turns[-1].text[-_CHARS_TO_TELL_A_SCRIPT:])
        return Step(calls[0], self.depth + 1, script) if calls else Step(script=script)


@dataclass(frozen=True, slots=True)
class Thread:
    conversation: str
    settled: Settings
    tried: Settings = field(default_factory=Settings)
    """Values that the last request used in place of the settled ones."""
    errors: tuple[Exchange, ...] = ()
    errors_before_trying: tuple[Exchange, ...] = ()
    time: float = 0.0
    step: Step | None = None
    """None without tools."""

    def errors_before(self, began_at: float) -> tuple[Exchange, ...]:
        """Those that its client can have seen. Exchanges reach us in the order that they end."""
        return tuple(each for each in self.errors if each.time + (each.latency_s or 0) <= began_at)

    def next(
        self, settings: Settings, exchange: Exchange, began_at: float, *, has_grown: bool
    ) -> tuple["Thread", Change | None]:
        moves, errors = differences(self.settled, settings), self.errors_before(began_at)
        confirmed = {
            name: move
            for name, move in moves.items()
            if (errors and "system prompt" not in moves)
            or (has_grown and name in self.tried and self.tried[name] == move[1])
        }
        settled = Settings(self.settled | {name: move[1] for name, move in confirmed.items()})
        if "system prompt" in moves.keys() & self.tried.keys() - confirmed.keys() and has_grown:
            settled["system prompt"] = _VARIES  # It carries retrieved text, or the like.
        failed = exchange.outcome in (Outcome.ERROR, Outcome.FAILED)
        thread = Thread(
            self.conversation,
            settled=_shared(*settled.items()),
            tried=_shared(*((name, m[1]) for name, m in moves.items() if name not in confirmed)),
            errors=(*self.errors, exchange)[-_MAX_ERRORS:] if failed else (),
            errors_before_trying=errors if moves else (),
            time=exchange.time,
        )
        change = Change(confirmed, errors or self.errors_before_trying) if confirmed else None
        return thread, change

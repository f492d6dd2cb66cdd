"""A parsed exchange: counts and names, with no text of prompts or answers."""

from dataclasses import dataclass

from servedby.core.words import Fault, Identity, Outcome

EVERY = "*"
"""The model and account of what concerns a whole host."""


@dataclass(frozen=True, slots=True)
class Target:
    """What is judged. `model` is empty when the request named none."""

    host: str
    model: str
    account: str

    def __str__(self) -> str:
        model = "any model" if self.account == EVERY else self.model or "the unnamed model"
        return f"{model} at {self.host}"

    def is_among(self, host: str | None, model: str | None, account: str | None = None) -> bool:
        """None stands for any."""
        pairs = ((host, self.host), (model, self.model), (account, self.account))
        return all(wanted in (None, own) for wanted, own in pairs)


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts; None where the wire does not say.

    Input includes cache reads and writes, and output includes reasoning.
    """

    input_tokens: int | None = None
    output_tokens: int | None = None
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None
    reasoning_tokens: int | None = None

    @property
    def total_tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)


@dataclass(frozen=True, slots=True)
class Extras:
    """What changes a bill, besides the counts."""

    tier: str | None = None
    hour_cache_write_tokens: int = 0
    """The part of the cache writes that is kept for an hour."""
    advisors: tuple[tuple[str | None, Usage, "Extras"], ...] = ()
    """Other models that were consulted. Their tokens are not in the answer's own counts."""


NO_EXTRAS = Extras()


@dataclass(slots=True, kw_only=True)
class Exchange:
    """Only the parser writes to it. Frozen, it would take a tenth of the time of all analysis."""

    uid: str
    time: float
    target: Target
    dialect: str
    status: int | None
    outcome: Outcome
    error: str | None
    returned_model: str | None
    served_model: str | None
    system_fingerprint: str | None
    request_id: str | None
    usage: Usage
    finish_reason: str | None
    tool_calls: tuple[str, ...]
    refusal: bool
    text_chars: int | None
    streamed: bool
    latency_s: float | None
    first_token_s: float | None
    client: str | None
    requested_effort: str | None
    served_effort: str | None
    requested_tier: str | None
    served_tier: str | None
    provider: str | None = None
    """Whom a router had answer."""
    app: str | None = None
    """Which of the user's programs sent it."""
    trace_id: str | None = None
    response_id: str | None = None
    """The id in the answer's body, which is the one that an app and its spans know."""
    # The rest is not on the wire: it is what we make of it.
    identity: Identity = Identity.UNREPORTED
    cost_usd: float | None = None
    conversation: str | None = None
    prompt_hash: str | None = None
    faults: tuple[Fault, ...] = ()
    rerouted_from: str | None = None

    @property
    def tokens_per_s(self) -> float | None:
        # Over the whole latency: hidden reasoning is generated before the first visible token.
        if not self.usage.output_tokens or not self.latency_s:
            return None
        return self.usage.output_tokens / self.latency_s

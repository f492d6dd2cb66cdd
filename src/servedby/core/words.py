"""The fixed vocabulary. These values appear in JSON output, metric labels and the store."""

from enum import StrEnum
from typing import Literal

DialectName = Literal[
    "openai-chat",
    "openai-responses",
    "anthropic",
    "gemini",
    "bedrock-converse",
    "ollama",
    "cohere",
    "dashscope",
]
"""Those that probes can speak."""

PROBE_NAMES = (
    "tokens",
    "self_report",
    "words",
    "logprobs",
    "protocol",
    "picture",
    "floor",
    "canary",
    "numbers",
    "bank",
    "facts",
    "tasks",
    "context",
)
"""Cheapest first. Each is a module in `probes/kinds`, and this is its only registration."""


def audit_probe_names() -> list[str]:
    """The others have a command of their own, or come with the bank of their kind."""
    return [name for name in PROBE_NAMES if name not in ("canary", "tasks", "bank")]


class Identity(StrEnum):
    """How the served model's name relates to the requested one."""

    SAME = "same"
    UNREPORTED = "unreported"
    OPAQUE = "opaque"
    ALLOWED = "allowed"
    DOWNGRADED = "downgraded"
    UPGRADED = "upgraded"
    REROUTED = "rerouted"

    @property
    def is_mismatch(self) -> bool:
        return self in (Identity.DOWNGRADED, Identity.UPGRADED, Identity.REROUTED)


class Outcome(StrEnum):
    """How an exchange ended."""

    OK = "ok"
    ERROR = "error"  # The upstream said so, by status or inside the body.
    ABORTED = "aborted"  # The client left first.
    FAILED = "failed"  # The upstream could not be reached, or broke off.
    HALTED = "halted"  # We refused it, as the user had configured.
    UNREADABLE = "unreadable"  # It passed, but we could not analyse it.


class Fault(StrEnum):
    """A way in which an answer with status 200 is broken."""

    MISSING_TOOL_CALL = "missing_tool_call"
    INVALID_TOOL_ARGUMENTS = "invalid_tool_arguments"
    UNFINISHED_STREAM = "unfinished_stream"
    UNSIGNED_THINKING = "unsigned_thinking"
    STRAY_SCRIPT = "stray_script"
    EMPTY_ANSWER = "empty_answer"
    FAILURE_AS_SUCCESS = "failure_as_success"
    LEAKED_MARKUP = "leaked_markup"
    REPETITION_LOOP = "repetition_loop"
    OUTPUT_CAPPED = "output_capped"
    JSON_IGNORED = "json_ignored"
    BROKEN_CHARACTERS = "broken_characters"
    TOOL_RULES_IGNORED = "tool_rules_ignored"
    OUTPUT_OVERBILLED = "output_overbilled"
    IMAGE_DROPPED = "image_dropped"


class Verdict(StrEnum):
    LEARNING = "learning"
    MATCH = "match"
    SUSPICIOUS = "suspicious"
    CHANGED = "changed"
    DOWNGRADED = "downgraded"
    UPGRADED = "upgraded"
    REROUTED = "rerouted"


class Evidence(StrEnum):
    """What a verdict rests on."""

    NAMES = "names"
    TRAFFIC = "traffic"
    PROBES = "probes"
    REFERENCE = "reference"


class ProbeOutcome(StrEnum):
    LEARNING = "learning"
    MATCH = "match"
    SUSPICIOUS = "suspicious"
    CHANGED = "changed"
    DOWNGRADED = "downgraded"
    UPGRADED = "upgraded"
    REROUTED = "rerouted"
    UNLISTED = "unlisted"
    INVALID = "invalid"

    @property
    def names_another(self) -> bool:
        return self in (ProbeOutcome.DOWNGRADED, ProbeOutcome.UPGRADED, ProbeOutcome.REROUTED)

    @property
    def is_fault(self) -> bool:
        return self.names_another or self in (ProbeOutcome.SUSPICIOUS, ProbeOutcome.CHANGED)


class Kind(StrEnum):
    """What a finding or an incident is about."""

    MODEL_MISMATCH = "model_mismatch"
    FINGERPRINT_CHANGED = "fingerprint_changed"
    CANARY_REGRESSION = "canary_regression"
    OUTPUT_DRIFT = "output_drift"
    INPUT_DRIFT = "input_drift"
    SNAPSHOT_CHANGED = "snapshot_changed"
    REQUEST_CHANGED = "request_changed"
    EFFORT_LOWERED = "effort_lowered"
    REASONING_SPIKE = "reasoning_spike"
    TIER_CHANGED = "tier_changed"
    CONTEXT_SHRANK = "context_shrank"
    CACHE_COLLAPSE = "cache_collapse"
    HIDDEN_PROMPT = "hidden_prompt"
    USAGE_INFLATED = "usage_inflated"
    PROTOCOL_FAULT = "protocol_fault"
    TRUNCATION = "truncation"
    REASONING_BEGAN = "reasoning_began"
    MANNER_CHANGED = "manner_changed"
    BLIND = "blind"
    SCORE_DROP = "score_drop"


class Cause(StrEnum):
    UPSTREAM = "upstream"
    CLIENT = "client"
    INPUT = "input"
    UNKNOWN = "unknown"


class Severity(StrEnum):
    INFO = "info"
    WARNING = "warning"
    CRITICAL = "critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class GapReason(StrEnum):
    """Why some traffic went unobserved."""

    HTTP2_ONLY = "http2_only"
    CLIENT_TLS = "client_tls"
    NOT_WATCHED = "not_watched"
    QUEUE_FULL = "queue_full"
    ANALYSIS_FAILED = "analysis_failed"
    PROXY_DIED = "proxy_died"
    TOO_MANY_TARGETS = "too_many_targets"

"""Every key of the config file. `docs/config.md` describes them for users."""

import re
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveInt,
    ValidationInfo,
    field_validator,
    model_validator,
)

from servedby.config.actions import Action, Channel, named
from servedby.config.documents import Section
from servedby.config.secrets import Secret
from servedby.config.values import (
    Activity,
    ActivityRule,
    BaseUrl,
    ExistingFile,
    ExistingFolder,
    IntervalS,
    ListenAddress,
    ModelPatterns,
    SuiteSource,
    VariableName,
    WatchedHost,
)
from servedby.core.times import DAY_S
from servedby.core.urls import Address
from servedby.core.words import DialectName


class Budget(Section):
    """Hard limits on probes, for each UTC day."""

    target_usd: NonNegativeFloat = 1.0
    total_usd: NonNegativeFloat = 5.0
    target_tokens: NonNegativeInt = 200_000
    total_tokens: NonNegativeInt = 1_000_000
    enrolment_usd: NonNegativeFloat | None = None
    enrolment_tokens: NonNegativeInt | None = None
    fork_usd: NonNegativeFloat = 0.25


class Probe(Section):
    enabled: bool = True
    every_s: IntervalS = Field(DAY_S, alias="every")


class CheapProbe(Probe):
    every_s: IntervalS = Field(DAY_S / 4, alias="every")


class ContextProbe(Probe):
    enabled: bool = False
    tokens: int = Field(16_000, ge=2000, le=2_000_000)


class WordsProbe(CheapProbe):
    baseline_rounds: int = Field(20, ge=5, le=200)
    prompts: ExistingFile | None = None


class Endpoint(Section):
    base_url: BaseUrl
    model: str = Field(min_length=1)
    api_key_env: VariableName | None = None
    api_key_file: ExistingFile | None = None
    dialect: DialectName | None = None


class Embeddings(Section):
    """Without a base URL, the model runs on this machine."""

    model: str = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    base_url: BaseUrl | None = None
    api_key_env: VariableName | None = None


class Rule(Section):
    threshold: float = Field(gt=0, le=10)
    rounds: int = Field(1, ge=1, le=100)
    alarm: bool = False


class Rules(Section):
    weekly_drop: Rule = Rule(threshold=0.15, rounds=1)
    accuracy_warning: Rule = Rule(threshold=0.05, rounds=1)
    accuracy_critical: Rule = Rule(threshold=0.15, rounds=1)
    length: Rule = Rule(threshold=0.2, rounds=1)
    refusals: Rule = Rule(threshold=0.1, rounds=1)
    cosine: Rule = Rule(threshold=0.9, rounds=1)

    @field_validator("*", mode="before")
    @classmethod
    def _keep_usual_threshold(cls, given: object, info: ValidationInfo) -> object:
        usual = cls.model_fields[info.field_name or ""].default
        return {"threshold": usual.threshold, **given} if isinstance(given, dict) else given


class CanaryProbe(Probe):
    baseline_rounds: int = Field(5, ge=5, le=200)
    suite: SuiteSource = "core"
    judge: Endpoint | None = None
    embeddings: Embeddings | None = None
    rules: Rules = Rules()


class TasksProbe(Probe):
    enabled: bool = False
    file: ExistingFile | None = None
    workspace: ExistingFolder | None = None

    @model_validator(mode="before")
    @classmethod
    def _is_on_with_a_file(cls, given: object) -> object:
        return {"enabled": bool(given.get("file")), **given} if isinstance(given, dict) else given


class Probes(Section):
    enabled: bool = False
    borrow_keys: bool = True
    borrow_accounts: tuple[str, ...] = ()
    budget: Budget = Budget()
    mode: Literal["auto", "nudge"] = "auto"
    activity: Activity = ActivityRule(seconds=1800.0)
    fork: bool = False
    tokens: CheapProbe = CheapProbe.model_validate({})
    words: WordsProbe = WordsProbe.model_validate({})
    logprobs: CheapProbe = CheapProbe.model_validate({})
    protocol: Probe = Probe.model_validate({})
    canary: CanaryProbe = CanaryProbe.model_validate({})
    numbers: Probe = Probe.model_validate({})
    bank: Probe = Probe.model_validate({})
    tasks: TasksProbe = TasksProbe.model_validate({})
    context: ContextProbe = ContextProbe.model_validate({})

    def of(self, probe: str) -> Probe:
        settings: Probe = getattr(self, probe)
        return settings


class ConfiguredTarget(Section):
    base_url: BaseUrl | None = None
    model: str = Field(min_length=1)
    api_key_env: VariableName | None = None
    api_key_file: ExistingFile | None = None
    dialect: DialectName | None = None
    trusted: bool = False
    sender: Literal["codex"] | None = None
    command: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.base_url) == bool(self.sender or self.command):
            raise ValueError("give a base_url, or else a sender or a command")
        return self


class Price(Section):
    """US dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat
    cached_input: NonNegativeFloat | None = None


class Expectation(Section):
    """The model that a client should be asking for."""

    model: str = Field(min_length=1)
    host: str = "*"
    client: str = "*"
    also: ModelPatterns = ()


class Models(Section):
    aliases: dict[str, ModelPatterns] = Field(default_factory=dict)
    allow: dict[str, ModelPatterns] = Field(default_factory=dict)
    hidden: ModelPatterns = ()
    expect: tuple[Expectation, ...] = ()


class Capture(Section):
    enabled: bool = False
    sample: float = Field(1.0, ge=0, le=1)
    redact: tuple[re.Pattern[str], ...] = ()
    keep_s: IntervalS = Field(7 * DAY_S, alias="keep")
    max_mb: NonNegativeFloat = 200


class Retention(Section):
    exchanges_s: IntervalS = Field(30 * DAY_S, alias="exchanges")
    max_exchanges: PositiveInt = 2_000_000
    history_s: IntervalS = Field(365 * DAY_S, alias="history")


class Config(Section):
    listen: ListenAddress = Address("127.0.0.1", 8080)
    admin: ListenAddress = Address("127.0.0.1", 9464)
    open_access: bool = False
    proxy_login: Secret | None = None
    admin_token: Secret | None = None
    tunnel: tuple[WatchedHost, ...] | None = None
    via: Secret | None = None
    constrain_ca: bool = False
    database: Secret | None = None
    retention: Retention = Retention.model_validate({})
    drain_s: IntervalS = Field(default=30.0, alias="drain")
    log_json: bool = False
    watch: tuple[WatchedHost, ...] = ()
    upstream: BaseUrl | None = None
    upstream_ca: ExistingFile | None = None
    models: Models = Models()
    probes: Probes = Probes()
    capture: Capture = Capture.model_validate({})
    targets: tuple[ConfiguredTarget, ...] = ()
    prices: dict[str, Price] = Field(default_factory=dict)
    notify: Annotated[tuple[Channel, ...], AfterValidator(named)] = ()
    notify_on_ok: bool = False
    halt_on_mismatch: bool = False
    actions: Annotated[tuple[Action, ...], AfterValidator(named)] = ()

    @property
    def all_actions(self) -> tuple[Action, ...]:
        halt = Action(do="halt", name="halt_on_mismatch")
        return (*self.actions, halt) if self.halt_on_mismatch else self.actions

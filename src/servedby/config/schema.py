"""Every key of the config file. `docs/config.md` describes them for users."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from servedby.config.documents import Section
from servedby.config.values import (
    BaseUrl,
    ExistingFile,
    IntervalS,
    ListenAddress,
    ModelPatterns,
    VariableName,
    WatchedHost,
)
from servedby.core.times import DAY_S
from servedby.core.urls import Address


class Budget(Section):
    """Hard limits on probes, for each UTC day."""

    target_usd: NonNegativeFloat = 1.0
    total_usd: NonNegativeFloat = 5.0
    target_tokens: NonNegativeInt = 200_000
    total_tokens: NonNegativeInt = 1_000_000


class WordsProbe(Section):
    enabled: bool = True
    every_s: IntervalS = Field(1800.0, alias="every")
    baseline_rounds: int = Field(20, ge=5, le=200)
    prompts: ExistingFile | None = None


class CanaryProbe(Section):
    enabled: bool = True
    every_s: IntervalS = Field(DAY_S, alias="every")
    baseline_rounds: int = Field(5, ge=5, le=200)
    suite: ExistingFile | None = None


class Probes(Section):
    enabled: bool = False
    borrow_keys: bool = True
    borrow_accounts: tuple[str, ...] = ()
    budget: Budget = Budget()
    words: WordsProbe = WordsProbe.model_validate({})
    canary: CanaryProbe = CanaryProbe.model_validate({})


class ConfiguredTarget(Section):
    base_url: BaseUrl
    model: str = Field(min_length=1)
    api_key_env: VariableName | None = None
    dialect: Literal["openai-chat", "openai-responses", "anthropic"] | None = None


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


class Config(Section):
    listen: ListenAddress = Address("127.0.0.1", 8080)
    admin: ListenAddress = Address("127.0.0.1", 9464)
    open_access: bool = False
    watch: tuple[WatchedHost, ...] = ()
    upstream: BaseUrl | None = None
    upstream_ca: ExistingFile | None = None
    models: Models = Models()
    probes: Probes = Probes()
    targets: tuple[ConfiguredTarget, ...] = ()
    prices: dict[str, Price] = Field(default_factory=dict)

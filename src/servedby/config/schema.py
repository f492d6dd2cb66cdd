"""The keys of the config file. Their docstrings make `docs/reference/config.md`."""

import re
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PositiveInt,
    model_validator,
)

from servedby.config.actions import Action, Channel, named
from servedby.config.apps import AppSources, TraceUrl
from servedby.config.documents import Section
from servedby.config.probes import Probes
from servedby.config.secrets import Secret
from servedby.config.values import (
    BaseUrl,
    ExistingFile,
    IntervalS,
    ListenAddress,
    ModelPatterns,
    VariableName,
    WatchedHost,
    one_or_more,
)
from servedby.core.times import DAY_S
from servedby.core.urls import Address
from servedby.core.words import DialectName


class ConfiguredTarget(Section):
    base_url: BaseUrl | None = None
    """As you would give it to an SDK."""
    model: str = Field(min_length=1)
    """The name to ask for."""
    api_key_env: VariableName | None = None
    """The variable that holds the key. Leave it out if the server needs none."""
    api_key_file: ExistingFile | None = None
    """Or the file that holds it."""
    dialect: DialectName | None = None
    """`openai-chat`, unless the host is Anthropic's or Gemini's."""
    trusted: bool = False
    """Compare other hosts' model of this name with this one."""
    sender: Literal["codex", "claude", "gemini"] | None = None
    """In place of `base_url`: send probes through this client."""
    command: tuple[str, ...] = ()
    """The client's command, or any that answers a prompt on standard input."""

    @model_validator(mode="after")
    def _has_one_way(self) -> Self:
        if bool(self.base_url) == bool(self.sender or self.command):
            raise ValueError("give a base_url, or else a sender or a command")
        return self


class Host(Section):
    names: Annotated[tuple[WatchedHost, ...], BeforeValidator(one_or_more)] = ()
    """One host or several, written as under `watch`. They are observed."""
    maker: str | None = None
    """The model maker that runs it, such as `openai`."""
    maps: dict[str, ModelPatterns] = Field(default_factory=dict)
    """For a requested name, the models that this host documents as answering to it."""
    dates_month_first: bool = False
    """It may answer `qwen3-2507` as `qwen3-07-25`."""
    plan_paths: Annotated[tuple[str, ...], BeforeValidator(one_or_more)] = ()
    """Paths that begin so belong to a subscription, whose keys are never borrowed."""


class Price(Section):
    input: NonNegativeFloat
    """US dollars for a million tokens."""
    output: NonNegativeFloat
    """The same, for output."""
    cached_input: NonNegativeFloat | None = None
    """The same, for input that a cache served."""


class Expectation(Section):
    model: str = Field(min_length=1)
    """The model that clients should ask for."""
    host: str = "*"
    """Only at this host."""
    client: str = "*"
    """Only for clients with this in their `User-Agent`."""
    also: ModelPatterns = ()
    """Other models that are fine."""


class Models(Section):
    aliases: dict[str, ModelPatterns] = Field(default_factory=dict)
    """For a requested name, the models that it stands for. Others are compared with the first."""
    allow: dict[str, ModelPatterns] = Field(default_factory=dict)
    """For a requested name, the substitutes that are fine."""
    hidden: ModelPatterns = ()
    """Internal models that must not answer for others, besides `gpt-reserve`."""
    expect: tuple[Expectation, ...] = ()
    """What clients should be asking for."""


class CaptureSettings(Section):
    enabled: bool = False
    """The same as `--capture`: store prompts and answers."""
    sample: float = Field(1.0, ge=0, le=1)
    """The share of conversations."""
    redact: tuple[re.Pattern[str], ...] = ()
    """Regular expressions for what else to remove."""
    keep_s: IntervalS = Field(7 * DAY_S, alias="keep")
    """How long each is kept."""
    max_mb: NonNegativeFloat = 200
    """Past this size, compressed, the oldest go."""


class Scores(Section):
    lower_is_better: Annotated[tuple[str, ...], BeforeValidator(one_or_more)] = ()
    """The names of your scores for which a rise is bad, such as a count of edits."""


class Retention(Section):
    exchanges_s: IntervalS = Field(30 * DAY_S, alias="exchanges")
    """How long exchanges, and your scores, are kept."""
    max_exchanges: PositiveInt = 2_000_000
    """And how many."""
    history_s: IntervalS = Field(365 * DAY_S, alias="history")
    """The same for probe rounds, resolved incidents and actions. Baselines stay."""
    quiet_incidents_s: IntervalS = Field(7 * DAY_S, alias="quiet_incidents")
    """An incident expires once its target has had no traffic and no probe for this long."""


class Config(Section):
    language: Literal["en", "zh"] = "en"
    """Of verdicts and evidence in the terminal, the panel, notifications and reports."""
    listen: ListenAddress = Address("127.0.0.1", 8080)
    """Where apps connect."""
    admin: ListenAddress = Address("127.0.0.1", 9464)
    """Where the panel, metrics and health are served."""
    admin_hosts: tuple[WatchedHost, ...] = ()
    """More names by which the admin port may be reached."""
    otlp: bool = False
    """Take OpenTelemetry spans at `/v1/traces` on the admin port."""
    hide_titles: bool = False
    """Mask accounts and conversation names in the panel and in report files, to share them."""
    open_access: bool = False
    """Allow addresses beyond loopback without a login."""
    proxy_login: Secret | None = None
    """USER:PASSWORD, which guards the proxy. With `*:PASSWORD`, the user name is the app."""
    admin_token: Secret | None = None
    """Guards the admin port."""
    tunnel: tuple[WatchedHost, ...] | None = None
    """If given, the only hosts besides the model hosts that apps may reach."""
    via: Secret | None = None
    """The URL of a corporate proxy."""
    constrain_ca: bool = False
    """Limit our CA, and what is decrypted, to the hosts that you name."""
    database: Secret | None = None
    """The URL of PostgreSQL, in place of SQLite."""
    retention: Retention = Retention.model_validate({})
    drain_s: IntervalS = Field(default=30.0, alias="drain")
    """How long requests may take to finish after SIGTERM."""
    max_queue_mb: float = Field(default=256, gt=0, le=2**20)
    """How much may wait for analysis. Past it, exchanges pass and are counted as unobserved."""
    patches: bool = True
    """Apply our fixes and shortcuts to mitmproxy. `SERVEDBY_PATCHES=false` also turns them off."""
    log_json: bool = False
    """Log one JSON object a line."""
    watch: Annotated[tuple[WatchedHost, ...], BeforeValidator(one_or_more)] = ()
    """More hosts to observe."""
    hosts: tuple[Host, ...] = ()
    """More facts about hosts, besides those in `proxy/hosts.yaml`."""
    upstream: BaseUrl | None = None
    """Base-URL mode: send every request here."""
    upstream_ca: ExistingFile | None = None
    """A PEM file of more CAs to trust for upstreams."""
    app_from: AppSources = ()
    """What else names an app: `header.NAME`, `metadata.KEY`, `baggage.KEY`, `user`."""
    trace_url: TraceUrl | None = None
    """The address of a trace in your viewer, with `{trace_id}` in it."""
    models: Models = Models()
    probes: Probes = Probes()
    scores: Scores = Scores()
    capture: CaptureSettings = CaptureSettings.model_validate({})
    targets: tuple[ConfiguredTarget, ...] = ()
    """Probed even while no app uses them."""
    prices: dict[str, Price] = Field(default_factory=dict)
    """For model names whose list price is unknown, or not yours."""
    notify: Annotated[tuple[Channel, ...], AfterValidator(named)] = ()
    """Channels that are told of incidents."""
    notify_desktop: bool = False
    """Short for the channel `{to: desktop}`."""
    notify_on_ok: bool = False
    """Also tell them once a day of each target whose probes match."""
    run_notices: Annotated[
        tuple[Literal["title", "terminal", "desktop"], ...], BeforeValidator(one_or_more)
    ] = ("title", "terminal", "desktop")
    """How `run` tells of an incident at once: window title, terminal notice, desktop notice."""
    halt_on_mismatch: bool = False
    """Short for the action `{do: halt}`."""
    actions: Annotated[tuple[Action, ...], AfterValidator(named)] = ()
    """Halts, reroutes and rollbacks."""

    @property
    def key_files(self) -> list[Path]:
        holders = (*self.targets, self.probes.canary.judge, *(a.fallback for a in self.actions))
        return [each.api_key_file for each in holders if each and each.api_key_file]

    @property
    def all_channels(self) -> tuple[Channel, ...]:
        desktop = Channel(to="desktop", name="notify_desktop")
        channels = (*self.notify, desktop) if self.notify_desktop else self.notify
        return tuple(
            c.model_copy(update={"language": c.language or self.language}) for c in channels
        )

    @property
    def all_actions(self) -> tuple[Action, ...]:
        halt = Action(do="halt", name="halt_on_mismatch")
        return (*self.actions, halt) if self.halt_on_mismatch else self.actions

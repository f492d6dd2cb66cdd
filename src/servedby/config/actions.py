"""The config's `notify` and `actions`: what an incident sets off."""

from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from servedby.config.documents import Section
from servedby.config.secrets import Secret
from servedby.config.values import BaseUrl, ExistingFile, ModelPatterns, VariableName, one_or_more
from servedby.core.words import Kind, Severity

_SWAPS = (Kind.MODEL_MISMATCH, Kind.FINGERPRINT_CHANGED, Kind.CANARY_REGRESSION)

type _Kinds = Annotated[tuple[Kind, ...], BeforeValidator(one_or_more)]


class Trigger(Section):
    """An empty list stands for all."""

    name: str = ""
    """Its name in `servedby actions`."""
    min_severity: Severity = Severity.WARNING
    """Only incidents of this severity or worse."""
    hosts: ModelPatterns = ()
    """Only these hosts. `*` stands for any text."""
    models: ModelPatterns = ()
    """Only these models."""
    accounts: ModelPatterns = ()
    """Only these accounts."""
    apps: ModelPatterns = ()
    """Only incidents that have hit one of these apps. Not for a halt or reroute."""
    kinds: _Kinds = ()
    """Only these kinds of incident."""
    dry_run: bool = False
    """Record it, and do nothing."""


class Channel(Trigger):
    to: Literal[
        "webhook", "slack", "telegram", "dingtalk", "feishu", "wecom", "desktop", "apprise", "otlp"
    ]
    """The service."""
    url: Secret | None = None
    """Its address."""
    secret: Secret | None = None
    """What messages are signed with, Telegram's bot token, or OTLP's headers."""
    chat_id: str | None = None
    """Telegram's chat."""
    language: Literal["en", "zh"] | None = None
    """Of the message, if not the config's."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        needed = {"telegram": ["secret", "chat_id"], "desktop": []}.get(self.to, ["url"])
        if missing := [key for key in needed if getattr(self, key) is None]:
            raise ValueError(f"{self.to} needs {' and '.join(missing)}")
        return self


class Fallback(Section):
    model: str | None = Field(None, min_length=1)
    """The model to ask instead."""
    base_url: BaseUrl | None = None
    """The endpoint to ask instead."""
    api_key_env: VariableName | None = None
    """The variable that holds its key."""
    api_key_file: ExistingFile | None = None
    """Or the file that holds it."""

    @model_validator(mode="after")
    def _goes_somewhere(self) -> Self:
        if not self.base_url and (not self.model or self.api_key_env or self.api_key_file):
            raise ValueError("give a model, or a base_url with its own key")
        return self


class Action(Trigger):
    do: Literal["halt", "reroute", "rollback"]
    """What to do."""
    min_severity: Severity = Severity.CRITICAL
    kinds: _Kinds = _SWAPS
    scope: Literal["target", "conversation"] = "target"
    """What a halt or reroute covers."""
    fallback: Fallback | None = None
    """Where a reroute goes."""
    command: tuple[str, ...] = ()
    """What a rollback runs."""
    url: Secret | None = None
    """Or the webhook that it calls."""
    secret: Secret | None = None
    """What that call is signed with."""

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.do == "reroute") != (self.fallback is not None):
            raise ValueError("a reroute needs a fallback, and no other action takes one")
        if self.apps and self.do != "rollback":
            raise ValueError("a halt or reroute covers all apps of a target, so leave out apps")
        if self.do == "reroute" and not self.models:
            raise ValueError("a reroute needs the models that its fallback stands in for")
        if bool(self.command) + bool(self.url) != (self.do == "rollback"):
            raise ValueError("a rollback needs a command or a url, and no other action takes one")
        return self


def named[T: (Channel, Action)](triggers: tuple[T, ...]) -> tuple[T, ...]:
    """Stored actions refer to these by name, so each needs its own."""
    result: dict[str, T] = {}
    for trigger in triggers:
        if trigger.name in result:
            raise ValueError(f"the name {trigger.name} is used twice")
        stem: str = trigger.name or (trigger.to if isinstance(trigger, Channel) else trigger.do)
        names = (stem, *(f"{stem}-{number}" for number in range(2, len(triggers) + 2)))
        name = next(each for each in names if each not in result)
        result[name] = trigger.model_copy(update={"name": name})
    return tuple(result.values())

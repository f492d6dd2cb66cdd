"""A client that asks for another model than the one its user chose."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from servedby.checks.base import ParsedExchange, found
from servedby.checks.memory import Memory
from servedby.config.schema import Expectation
from servedby.core.exchange import Target
from servedby.core.findings import Recovery, Signal
from servedby.core.phrases import phrase
from servedby.core.words import Cause, Kind
from servedby.identity.rules import is_one_of
from servedby.stats.recovery import Episode

_DETECTOR = "expected_model"
_MAX_STRAYS = 16


@dataclass(slots=True)
class _Habit:
    uses_tools: bool = False
    """The expected model is asked with tools, so a request without any is a side task."""
    strayed_with_tools: bool = False
    strays: list[str] = field(default_factory=list)


@dataclass(slots=True)
class _Choice:
    is_the_users: bool = False


def stop_expecting(memory: Memory, target: Target) -> None:
    """If this model was asked for against an expectation, the user chose it after all."""
    if memory.own(target, _DETECTOR, Episode).faults:
        memory.own(target, "choice", _Choice).is_the_users = True
        memory.save()


def check_expected_model(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    rule = next((each for each in seen.setting.models.expect if _applies(each, seen)), None)
    target, has_tools = seen.target, seen.reading.request.has_tools
    is_exempt = seen.lineage.is_side_task or seen.exchange.rerouted_from
    if rule is None or is_exempt or is_one_of(target.model, rule.also):
        return
    habit = memory.of_account(target.host, target.account, f"expect:{rule.model}", _Habit)
    if is_one_of(target.model, [rule.model]):
        # Only now is it clear that the requests so far, all without tools, were side tasks.
        were_side_tasks = has_tools and not habit.uses_tools and not habit.strayed_with_tools
        habit.uses_tools |= has_tools
        for model in list(habit.strays):
            stray = Target(target.host, model, target.account)
            if memory.own(stray, _DETECTOR, Episode).clean() or were_side_tasks:
                habit.strays.remove(model)
                yield Recovery(_DETECTOR, stray)
    elif memory.own(target, "choice", _Choice).is_the_users:
        return
    elif has_tools or not habit.uses_tools:
        habit.strayed_with_tools |= has_tools
        if target.model not in habit.strays:
            habit.strays = [*habit.strays[-_MAX_STRAYS:], target.model]
        what = phrase(
            "client.strayed",
            requested_model=target.model,
            expected_model=rule.model,
            client=seen.exchange.client,
        )
        finding = seen.finding(
            _DETECTOR, Kind.REQUEST_CHANGED, what, cause=Cause.CLIENT, named_model=target.model
        )
        yield found(seen.exchange, memory, finding)


def _applies(rule: Expectation, seen: ParsedExchange) -> bool:
    agent = seen.reading.user_agent.lower()
    return (
        bool(seen.target.model)
        and seen.exchange.dialect != "embeddings"
        and fnmatchcase(seen.target.host, rule.host.lower())
        and fnmatchcase(agent, f"*{rule.client.lower()}*")
    )

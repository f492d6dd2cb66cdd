"""Why a target cannot be probed now, and the way out.

Where that spends more money or another key, it is a command: this port must not widen either.
"""

import json
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from servedby.admin.context import AdminContext
from servedby.config import Config
from servedby.config.probes import Budget
from servedby.core.exchange import Target
from servedby.core.phrases import Language, Phrase, phrase
from servedby.core.rounds import Round
from servedby.core.times import DAY_S, utc_day
from servedby.core.words import ProbeOutcome
from servedby.messages import say
from servedby.probes.schedule.keyring import KeyTrouble


@dataclass(frozen=True, slots=True)
class Obstacle:
    code: str
    what: Phrase
    command: str | None = None

    @classmethod
    def plain(cls, code: str) -> "Obstacle":
        return cls(code, phrase(f"unprobed.{code}"))

    def record(self, language: Language) -> dict[str, Any]:
        return {"code": self.code, "text": say(self.what, language), "command": self.command}


def standing_obstacle(
    context: AdminContext, target: Target, latest: Iterable[Round], now: float
) -> Obstacle | None:
    """`latest` are the last rounds of its probes."""
    if not context.config.probes.enabled:
        return Obstacle.plain("probing_off")
    return key_obstacle(context, target) or _spent_budget(context, latest, now)


def key_obstacle(context: AdminContext, target: Target) -> Obstacle | None:
    trouble = context.key_trouble(target)
    # With replicas, another may hold the key.
    if trouble is None or (trouble is KeyTrouble.NOT_SEEN and context.config.database):
        return None
    return obstacle_of(trouble, context.config, target)


def obstacle_of(trouble: KeyTrouble, config: Config, target: Target) -> Obstacle:
    senders = [each.sender for each in config.targets if each.sender and each.model == target.model]
    if senders and trouble in (KeyTrouble.PLAN, KeyTrouble.NOT_BORROWABLE):
        return Obstacle(trouble, phrase("unprobed.sent_through", sender=senders[0]))
    if trouble is not KeyTrouble.NOT_LENT:
        return Obstacle.plain(trouble)
    probes = config.probes
    what = phrase("unprobed.not_lent", borrows_any=probes.borrow_keys)
    accounts = json.dumps([*probes.borrow_accounts, target.account])
    return Obstacle(trouble, what, _setting("probes.borrow_accounts", accounts))


def obstacle_met(
    context: AdminContext, target: Target, done: Sequence[Round], now: float
) -> Obstacle | None:
    """By these rounds, which have just run."""
    if context.key_trouble(target) is KeyTrouble.REJECTED:
        return Obstacle.plain(KeyTrouble.REJECTED)
    spent = _spent_budget(context, done, now)
    if spent or any(each.outcome is not ProbeOutcome.INVALID for each in done):
        return spent
    return Obstacle("failed", phrase("unprobed.failed", why=done[0].told))


def _spent_budget(context: AdminContext, latest: Iterable[Round], now: float) -> Obstacle | None:
    budget = context.config.probes.budget
    newest_first = sorted(latest, key=lambda each: -each.time)
    limits = (
        part.params["limit"]
        for each in newest_first
        if each.problem and utc_day(each.time) == utc_day(now)
        for part in each.problem.parts()
        if part.code == "problem.daily_budget"
        # One that has been changed since may no longer be in the way.
        if part.params.get("amount") == getattr(budget, part.params["limit"])
    )
    if (limit := next(limits, None)) is None:
        return None
    key = f"probes.budget.{limit}"
    amount, hours = getattr(budget, limit), int((DAY_S - now % DAY_S) // 3600) + 1
    what = phrase("unprobed.budget", limit=limit, amount=amount, hours=hours)
    raised = max(2 * amount, getattr(Budget(), limit))
    return Obstacle("budget", what, _setting(key, str(raised)))


def _setting(key: str, value: str) -> str:
    return shlex.join(["servedby", "config", "set", key, value])

"""Probes a fork of one conversation, since a downgrade can stick to just that one.

Context shifts a fingerprint. So an odd fork accuses nobody until a control, with the same context
and without the conversation's ids, has come back normal.
"""

import asyncio
import time
from dataclasses import dataclass, field, replace
from typing import Any

from servedby.core.exchange import Usage
from servedby.core.findings import Finding, Recovery
from servedby.core.words import Evidence, ProbeOutcome, Severity
from servedby.probes.asking import Asked, ask_round
from servedby.probes.costs import typical_usage
from servedby.probes.history import Filed, Subject, enrol, new_round
from servedby.probes.judging import finding_of
from servedby.probes.kinds.bank import BankProbe, bank_probe, best_bank, finding_of_naming
from servedby.probes.kinds.base import Battery
from servedby.probes.kinds.numbers import REQUESTS, Numbers
from servedby.probes.rounds import Probed, Prober
from servedby.probes.schedule.keyring import Conversation
from servedby.store import Connection, banks, baselines, incidents
from servedby.store.baselines import Baseline
from servedby.store.rounds import Round
from servedby.upstream.forks import ForkRoute

FORK = "fork"
# A finding about one conversation stands against others' good results for this long.
_STANDS_FOR_S = 3600


@dataclass(frozen=True, slots=True)
class _Look:
    outcome: ProbeOutcome
    detail: str
    finding: Finding | None = None
    figures: dict[str, Any] = field(default_factory=dict)


async def probe_fork(prober: Prober, conversation: Conversation) -> Probed:
    latest = conversation.latest
    battery = await asyncio.to_thread(_battery, prober, latest.target.model)
    subject, caller = await asyncio.to_thread(prober.prepare, conversation.fork, battery)
    size_class = (latest.usage.input_tokens or 0).bit_length() // 2
    like = f"{subject.sent_via} {latest.prompt_hash} {latest.requested_effort} {size_class}"
    subject = replace(subject, sent_via=like)
    baseline = await asyncio.to_thread(_like_baseline, prober, subject, battery)

    asked, look = Asked(REQUESTS, problem=_obstacle(prober, conversation, battery)), None
    if not asked.problem:
        asked = await ask_round(battery, caller)
        look = _look(battery, baseline, latest.target.model, asked)
    if look and look.finding:
        caller.route = conversation.control
        control = _look(battery, baseline, latest.target.model, await ask_round(battery, caller))
        look = _controlled(look, look.finding, control, latest.conversation)

    def judge(db: Connection, round_: Round) -> Filed:
        return _judge(db, round_, look, subject, battery) if look else Filed(round_)

    round_ = new_round(subject, battery, asked, time.time())
    round_ = replace(round_, probe=FORK, conversation=latest.conversation)
    return await asyncio.to_thread(prober.file, round_, asked, caller, judge)


def _battery(prober: Prober, model: str) -> Battery:
    """Every call pays for the whole context, so only the probe with the fewest calls will do."""
    with prober.store.read() as db:
        bank = best_bank((b for b in banks.listed(db).values() if b.kind == "numbers"), model)
    probe = bank_probe(bank, model) if bank else None
    return probe if probe and probe.namer.listed_as(model) else prober.batteries[Numbers.name]


def _like_baseline(prober: Prober, subject: Subject, battery: Battery) -> Baseline:
    with prober.store.read() as db:
        return baselines.get(db, replace(subject.key(battery), probe=FORK))


def _obstacle(prober: Prober, conversation: Conversation, battery: Battery) -> str | None:
    if isinstance(conversation.fork, ForkRoute) and not conversation.fork.is_possible:
        return "skipped, since this kind of request cannot be forked"
    latest, cap = conversation.latest, prober.config.probes.budget.fork_usd
    usage = Usage(
        REQUESTS * (latest.usage.input_tokens or 0),
        typical_usage(battery).output_tokens,
        REQUESTS * (latest.usage.cached_tokens or 0),
    )
    models = [latest.target.model, latest.served_model]
    usd = prober.services.prices.cost_usd(latest.target.host, models, usage, time.time())
    if usd is not None and usd > cap:
        return f"skipped, since it would cost about ${usd:.2f}; probes.budget.fork_usd is {cap:g}"
    return None


def _look(battery: Battery, baseline: Baseline, model: str, asked: Asked) -> _Look | None:
    if not asked.is_valid:
        return None
    if isinstance(battery, BankProbe):
        naming = battery.naming(model, asked.answers)
        return _Look(
            naming.outcome,
            naming.summary,
            finding_of_naming(FORK, naming, Severity.WARNING),
            {"probabilities": naming.probabilities},
        )
    if baseline.pinned_at is None:
        return _Look(ProbeOutcome.LEARNING, "It joins the baseline of forks like it")
    assessment = battery.assess(baseline.counts, [asked.answers])
    if assessment.size < battery.min_change:
        return _Look(ProbeOutcome.MATCH, assessment.summary)
    finding = finding_of(FORK, assessment, Severity.WARNING)
    return _Look(ProbeOutcome.SUSPICIOUS, assessment.summary, finding)


def _controlled(
    look: _Look, finding: Finding, control: _Look | None, conversation: str | None
) -> _Look:
    if control is None or control.outcome is not ProbeOutcome.MATCH:
        detail = f"{look.detail}. But a control did not match either, so the context may explain it"
        return _Look(ProbeOutcome.SUSPICIOUS, detail)
    summary = f"In conversation {conversation} only: {finding.summary}"
    evidence = {**finding.evidence, "conversation": conversation}
    return replace(look, finding=replace(finding, summary=summary, evidence=evidence))


def _judge(db: Connection, round_: Round, look: _Look, subject: Subject, battery: Battery) -> Filed:
    evidence = Evidence.REFERENCE if isinstance(battery, BankProbe) else Evidence.PROBES
    round_ = replace(
        round_, outcome=look.outcome, detail=look.detail, evidence=evidence, figures=look.figures
    )
    if look.outcome is ProbeOutcome.LEARNING:
        key = replace(subject.key(battery), probe=FORK)
        baselines.put(
            db, key, enrol(baselines.get(db, key), round_.answers, battery, round_.time)[0]
        )

    standing = (each for each in incidents.standing(db, subject.target_id))
    earlier = next((each for each in standing if each.finding.detector == FORK), None)
    is_same = earlier and earlier.finding.evidence.get("conversation") == round_.conversation
    if look.finding:
        is_confirmed = is_same and look.outcome is not ProbeOutcome.UPGRADED
        severity = Severity.CRITICAL if is_confirmed else Severity.WARNING
        return Filed(round_, [replace(look.finding, severity=severity)])
    is_over = earlier and (is_same or round_.time - earlier.last_at > _STANDS_FOR_S)
    return Filed(round_, [Recovery(FORK)] if is_over and look.outcome is ProbeOutcome.MATCH else [])

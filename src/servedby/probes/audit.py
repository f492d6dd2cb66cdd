"""Judges an endpoint now: against a trusted one, against a bank, and on its own."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from servedby.core.findings import Finding
from servedby.core.words import Evidence, Kind, ProbeOutcome, Severity
from servedby.probes.asking import LANES, Asked, ask_round
from servedby.probes.judging import finding_of, is_alarming
from servedby.probes.kinds.bank import BankProbe, finding_of_naming
from servedby.probes.kinds.base import Assessment, Battery
from servedby.probes.kinds.words import Words
from servedby.stats.splits import Answers, tally
from servedby.store.rounds import AUDIT_PREFIX, Round
from servedby.upstream.budget import RunWallet
from servedby.upstream.caller import Caller

# Together these wrongly accuse an unchanged endpoint at most once in 100 audits.
_LOG_E_OF_ALL_EARLY_LOOKS = math.log(200)
_LOG_E_OF_LAST_LOOK = math.log(200)
REFERENCE_HEAD_START = 4
_MAX_WORD_ROUNDS = 50
_MIN_WORD_CALLS_TO_MATCH = 40


@dataclass(slots=True)
class Audit:
    caller: Caller
    wallet: RunWallet
    reference: Caller | None
    on_call: Callable[[], None] = lambda: None
    findings: list[Finding] = field(default_factory=list)
    rounds: list[Round] = field(default_factory=list)
    """One for each probe, with all its calls. They are not yet tied to a stored target."""
    asked: list[Asked] = field(default_factory=list)

    async def run(self, batteries: Sequence[Battery]) -> None:
        """Cheapest first, until the model is known to be another."""
        for battery in batteries:
            is_decided = any(each.kind is Kind.FINGERPRINT_CHANGED for each in self.findings)
            if any(each.is_unreachable or each.out_of_budget for each in self.asked):
                return
            if isinstance(battery, BankProbe):
                await self._name(battery)
            elif is_decided and battery.identifies:
                continue
            elif isinstance(battery, Words):
                await self._compare_words(battery)
            else:
                await self._compare_once(battery)

    async def _ask(self, battery: Battery) -> Asked:
        self.asked.append(await ask_round(battery, self.caller, lanes=LANES, on_call=self.on_call))
        return self.asked[-1]

    async def _sample(self, battery: Battery, count: int) -> tuple[list[Answers], str | None]:
        sampled: list[Answers] = []
        while self.reference and len(sampled) < count:
            asked = await ask_round(battery, self.reference, lanes=LANES, on_call=self.on_call)
            if not asked.is_valid:
                return sampled, f"the reference: {asked.problem}"
            sampled.append(asked.answers)
        return sampled, None

    async def _name(self, probe: BankProbe) -> None:
        asked = await self._ask(probe)
        if not asked.is_valid:
            return self._note(probe, [asked], ProbeOutcome.INVALID)
        naming = probe.naming(self.caller.route.target.model, asked.answers)
        self.findings += filter(None, [finding_of_naming(probe.name, naming, Severity.WARNING)])
        return self._note(probe, [asked], naming.outcome, naming.summary, Evidence.REFERENCE)

    async def _compare_once(self, battery: Battery) -> None:
        asked = await self._ask(battery)
        if not asked.is_valid:
            return self._note(battery, [asked], ProbeOutcome.INVALID)
        sampled, problem = await self._sample(battery, battery.baseline_rounds)
        is_compared = bool(sampled) and not problem
        if is_compared:
            assessment = battery.assess(tally(sampled), [asked.answers])
        else:
            assessment = battery.assess_alone(asked.answers)
        is_fault = assessment.size >= battery.min_change
        return self._conclude(battery, [asked], assessment, is_fault, is_compared, problem)

    async def _compare_words(self, battery: Words) -> None:
        """Both sides are sampled in turn, so that a clear difference ends it early."""
        calls_left = (self.wallet.max_calls or math.inf) - self.wallet.calls
        looks = int(min(-(-calls_left // len(battery.cells)), _MAX_WORD_ROUNDS))
        early_threshold = _LOG_E_OF_ALL_EARLY_LOOKS + math.log(max(looks, 1))
        own: list[Asked] = []
        sampled: list[Answers] = []
        assessment, is_fault, problem = Assessment(0), False, None
        while len(own) < looks and not is_fault and not problem:
            own.append(await self._ask(battery))
            if not own[-1].turns:
                break
            more, problem = await self._sample(battery, 1 if sampled else 1 + REFERENCE_HEAD_START)
            sampled += more
            assessment = battery.assess_together(tally(sampled), [each.answers for each in own])
            is_fault = is_alarming(battery, assessment, early_threshold)
            if own[-1].out_of_budget or not own[-1].is_valid:
                break
        if not sampled:
            return self._note(battery, own, ProbeOutcome.INVALID, problem=problem)
        is_fault = is_fault or is_alarming(battery, assessment, _LOG_E_OF_LAST_LOOK)
        is_enough = sum(len(each.turns) for each in own) >= _MIN_WORD_CALLS_TO_MATCH
        return self._conclude(
            battery, own, assessment, is_fault, is_enough, None if is_enough else problem
        )

    def _conclude(
        self,
        battery: Battery,
        asked: list[Asked],
        assessment: Assessment,
        is_fault: bool,
        is_compared: bool,
        problem: str | None,
    ) -> None:
        outcome = ProbeOutcome.MATCH if is_compared else ProbeOutcome.LEARNING
        if is_fault:
            finding = finding_of(battery.name, assessment, Severity.WARNING)
            if is_compared or battery.identifies:
                finding = replace(
                    finding, summary=f"Compared with the reference: {finding.summary}"
                )
            self.findings.append(finding)
            is_other_model = assessment.kind is Kind.FINGERPRINT_CHANGED
            outcome = ProbeOutcome.CHANGED if is_other_model else ProbeOutcome.SUSPICIOUS
        elif problem:
            outcome = ProbeOutcome.INVALID
        evidence = Evidence.REFERENCE if is_compared else Evidence.PROBES
        self._note(battery, asked, outcome, assessment.summary, evidence, problem)

    def _note(
        self,
        battery: Battery,
        asked: list[Asked],
        outcome: ProbeOutcome,
        detail: str = "",
        evidence: Evidence = Evidence.PROBES,
        problem: str | None = None,
    ) -> None:
        self.rounds.append(
            Round(
                target_id=0,
                probe=AUDIT_PREFIX + battery.name,
                version=battery.version(self.caller.route.name),
                time=time.time(),
                outcome=outcome,
                transcript=tuple(turn for each in asked for turn in each.turns),
                evidence=evidence,
                detail=detail,
                problem=problem or next((each.problem for each in asked if each.problem), None),
            )
        )

    def verdict(self, by_names: ProbeOutcome | None) -> ProbeOutcome:
        """`by_names` is the server's own word, which can worsen a verdict and never clear one."""
        outcomes = {each.outcome for each in self.rounds} | {by_names}
        for outcome in _WORST_FIRST:
            if outcome in outcomes:
                return outcome
        if ProbeOutcome.MATCH in outcomes:
            return ProbeOutcome.MATCH
        could_not_compare = self.reference and ProbeOutcome.INVALID in outcomes
        if could_not_compare or not outcomes & {ProbeOutcome.LEARNING, ProbeOutcome.UNLISTED}:
            return ProbeOutcome.INVALID
        return ProbeOutcome.UNLISTED if ProbeOutcome.UNLISTED in outcomes else ProbeOutcome.LEARNING


_WORST_FIRST = (
    ProbeOutcome.DOWNGRADED,
    ProbeOutcome.REROUTED,
    ProbeOutcome.UPGRADED,
    ProbeOutcome.CHANGED,
    ProbeOutcome.SUSPICIOUS,
)

"""Takes an audit's probes in turn, and keeps what each of them found."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace

from servedby.checks.names import mismatch_finding
from servedby.config import Config
from servedby.config.hosts import KnownHosts
from servedby.core.comparisons import Comparison, Different, Same, Shortfall, TooLittle
from servedby.core.findings import Finding
from servedby.core.phrases import phrase
from servedby.core.rounds import AUDIT_PREFIX, Round
from servedby.core.shares import Share
from servedby.core.words import Evidence, Identity, ProbeOutcome
from servedby.identity.marks import compare_marks
from servedby.identity.readings import identified
from servedby.probes.asking import Asked
from servedby.probes.audit.counts import Counted, CountTest
from servedby.probes.audit.draws import compare_draws
from servedby.probes.audit.plan import Plan, needs_no_reference
from servedby.probes.audit.sampling import Sample
from servedby.probes.kinds.base import ProbeKind, too_few_answers
from servedby.probes.kinds.tokens import Tokens
from servedby.stats.mixtures import OddCalls
from servedby.stats.splits import tally
from servedby.store import Connection, audits, rounds, targets
from servedby.store.audits import AuditRecord
from servedby.upstream.budget import RunWallet
from servedby.upstream.caller import Caller
from servedby.verdicts.judge import SIGNS_OF_A_SWAP
from servedby.verdicts.rounds import Source, audit_verdict, judge_round

_LOG_E_OF_ONE_LOOK = math.log(200)
_IDS_A_PROBE = 2
_NAMES, _MARKS = "probe_names:audit", "marks:audit"


@dataclass(slots=True)
class _Tried:
    sample: Sample
    result: Comparison
    share: Share | None = None

    @property
    def shows_a_swap(self) -> bool:
        return isinstance(self.result, Different) and self.result.kind in SIGNS_OF_A_SWAP


@dataclass(slots=True)
class Audit:
    plan: Plan
    caller: Caller
    wallet: RunWallet
    reference: Caller | None
    config: Config
    on_call: Callable[[], None] = lambda: None
    record: AuditRecord = field(default_factory=AuditRecord)
    """It has one round for each probe, with all its calls."""
    _tried: list[_Tried] = field(default_factory=list)
    _counts: CountTest | None = None
    _cleared: set[str] = field(default_factory=set)

    async def run(self) -> None:
        record, has_lost_proof = self.record, False
        for kind in self.plan.kinds:
            if (stop := self._stopped_by) and stop.problem:
                record.not_checked[kind.name] = stop.problem
                has_lost_proof |= bool(self.reference) and kind.proves is Evidence.REFERENCE
            elif self._has_found_a_swap and not needs_no_reference(kind):
                record.not_checked[kind.name] = phrase("audit.not_needed")
            else:
                self._tried.append(await self._try(kind))
        if self._counts:
            await self._judge_every_count(self._counts)
        for each in self._tried:
            self._file(each)
        self._check_marks()
        self._check_names()
        record.not_checked |= self.plan.left_out
        record.has_a_bank_of_facts = self.plan.has_a_bank_of_facts
        record.is_allowance_spent = self.wallet.calls == self.wallet.max_calls
        record.has_reference, record.request_ids = bool(self.reference), self._some_request_ids()
        record.time, record.verdict = time.time(), audit_verdict(record.findings, record.rounds)
        if has_lost_proof and record.verdict is ProbeOutcome.LEARNING:
            record.verdict = ProbeOutcome.INVALID

    def store(self, db: Connection) -> None:
        target, record = self.caller.route.target, self.record
        target_id = targets.ensure(db, target, record.time)
        record.rounds = [rounds.add(db, replace(r, target_id=target_id)) for r in record.rounds]
        audits.put(db, target, record, self._cleared)

    @property
    def _asked(self) -> list[Asked]:
        return [asked for each in self._tried for asked in each.sample.asked]

    @property
    def _stopped_by(self) -> Asked | None:
        return next((a for a in self._asked if a.is_unreachable or a.out_of_budget), None)

    @property
    def _has_found_a_swap(self) -> bool:
        return any(each.shows_a_swap for each in self._tried)

    async def _try(self, kind: ProbeKind) -> _Tried:
        trusted = self.reference if kind.baseline_rounds else None
        sample = Sample(kind, self.caller, self.wallet, trusted, self.on_call)
        if trusted and kind.is_statistical:
            return _Tried(sample, *await compare_draws(kind, sample))
        if isinstance(kind, Tokens):
            self._counts = CountTest(
                kind, sample, bool(trusted) or self.plan.claim.is_open_to_doubt
            )
            await self._counts.begin()
            return _counted(self._counts, sample)
        await sample.ask_round(kind.baseline_rounds)
        return _Tried(sample, _compared_once(sample))

    async def _judge_every_count(self, counts: CountTest) -> None:
        [place] = [n for n, each in enumerate(self._tried) if each.sample is counts.sides]
        others = [each.sample for each in self._tried if each.sample is not counts.sides]
        counts.own_elsewhere = _input_counts(a for each in others for a in each.asked)
        counts.reference_elsewhere = _input_counts(a for s in others for a in s.asked_of_reference)
        is_known = any(each.shows_a_swap for each in self._tried if each.sample in others)
        if not (self._stopped_by or is_known):
            await counts.finish()
        self._tried[place] = _counted(counts, self._tried[place].sample)

    def _file(self, tried: _Tried) -> None:
        sample, result, kind, record = tried.sample, tried.result, tried.sample.kind, self.record
        # Without a probe that could have verified, an audit has lost nothing of its conclusion.
        has_known_models = kind.has_own_reference and (kind.proves or isinstance(result, Different))
        is_named = isinstance(result, Different) and "tokenizers" in result.figures
        is_held_to_another = sample.trusted or has_known_models or is_named
        rests_on = Evidence.REFERENCE if is_held_to_another else Evidence.PROBES
        host = sample.trusted.route.target.host if sample.trusted and sample.reference else None
        # Named after its probe, so that it does not confirm the same probe on the schedule.
        way = Evidence.REFERENCE if sample.trusted or kind.has_own_reference else Evidence.PROBES
        source = Source(f"{kind.name}:audit:{way}", [time.time()], rests_on, host)
        if isinstance(result, Same) and result.is_clear:
            self._cleared |= {source.detector, f"{kind.name}:audit:{Evidence.PROBES}"}
        if tried.share:
            record.shares[kind.name] = tried.share

        round_ = self._judge(self._round_of(sample), _for_an_audit(result, sample), source)
        if round_.outcome is ProbeOutcome.INVALID and round_.problem:
            record.not_checked[kind.name] = round_.problem
        elif isinstance(result, Same) and result.is_partial and not kind.has_own_reference:
            record.not_checked[kind.name] = result.what
        elif kind.proves and round_.outcome is ProbeOutcome.LEARNING and round_.detail:
            record.not_checked[kind.name] = round_.detail

    def _round_of(self, sample: Sample) -> Round:
        asked = sample.in_one_manner
        whole = Asked(0, [turn for each in asked for turn in each.turns])
        whole.problem = sample.problem or next((a.problem for a in asked if a.problem), None)
        return replace(
            whole.as_round(sample.kind, 0, self.caller.route.sent_via, time.time()),
            probe=AUDIT_PREFIX + sample.kind.name,
            figures={rounds.REFERENCE_ANSWERS: tally(sample.reference)},
        )

    def _judge(self, round_: Round, result: Comparison, source: Source) -> Round:
        judged = judge_round(round_, result, source)
        self.record.rounds.append(judged.round)
        if isinstance(result, Different) and "marked" in result.figures:
            marked = OddCalls(result.figures["marked"], result.figures["of"])
            self.record.shares[round_.name] = marked.share()
        if isinstance(judged.signal, Finding):
            onset = replace(judged.signal.onset, bad=None, of=None)  # One look counts nothing.
            self.record.findings.append(replace(judged.signal, onset=onset))
        return judged.round

    def _check_marks(self) -> None:
        """They cost no call. Beside a reference or a single probe, only a fault gets a row."""
        readings = [r for each in self._asked for r in (*each.answered, *each.failed)]
        result = compare_marks(self.plan.claim, readings)
        if isinstance(result, Same) and result.is_clear:
            self._cleared.add(_MARKS)
        is_bare = not self.reference and len(self._tried) > 1
        if isinstance(result, Different) or (is_bare and result.figures["of"]):
            round_ = Round(
                target_id=0,
                probe=AUDIT_PREFIX + "marks",
                version="",
                time=time.time(),
                outcome=ProbeOutcome.LEARNING,
                transcript=(),
            )
            shown = TooLittle(result.what) if isinstance(result, Same) else result
            self._judge(round_, shown, Source(_MARKS, [round_.time], Evidence.TRAFFIC))

    def _some_request_ids(self) -> list[tuple[float, str, str | None]]:
        firsts = (each.sample.asked[0].answered[:_IDS_A_PROBE] for each in self._tried)
        exchanges = (reading.exchange for readings in firsts for reading in readings)
        return [(e.time, e.request_id, e.served_model) for e in exchanges if e.request_id]

    def _check_names(self) -> None:
        models, hosts = self.config.models, KnownHosts(self.config.hosts)
        answered = [identified(r, models, hosts) for each in self._asked for r in each.answered]
        named = [each for each in answered if each.identity is not Identity.UNREPORTED]
        if wrong := [each for each in named if each.identity.is_mismatch]:
            worst = min(wrong, key=lambda each: each.identity is Identity.UPGRADED)
            finding = mismatch_finding(worst, _NAMES)
            onset = replace(finding.onset, bad=len(wrong), of=len(named))
            self.record.findings.insert(0, replace(finding, onset=onset))
            if len(wrong) < len(named):
                self.record.shares["names"] = OddCalls(len(wrong), len(named)).share()
        elif named:
            self._cleared.add(_NAMES)


def _compared_once(sample: Sample) -> Comparison:
    kind = sample.kind
    if not sample.asked[-1].is_valid:
        return too_few_answers()
    reference = [] if sample.problem else sample.reference
    if not (reference or needs_no_reference(kind)):
        return too_few_answers() if sample.problem else TooLittle(phrase("audit.no_reference"))
    result = kind.compare(tally(reference), sample.own, _LOG_E_OF_ONE_LOOK)
    return too_few_answers() if sample.problem and isinstance(result, Same) else result


def _counted(counts: CountTest, sample: Sample) -> _Tried:
    if not sample.asked[0].is_valid:
        return _Tried(sample, too_few_answers())
    result, share = counts.result()
    lacks_its_reference = sample.problem and not sample.reference and isinstance(result, Same)
    return _Tried(sample, too_few_answers() if lacks_its_reference else result, share)


def _input_counts(asked: Iterable[Asked]) -> Counted:
    counts: dict[str, list[int]] = {}
    for each in asked:
        # A model list is a turn with no reading, and is not asked twice.
        pairs = (
            zip(each.turns, each.usable, strict=True) if len(each.turns) == len(each.usable) else ()
        )
        for turn, reading in pairs:
            if count := reading.exchange.usage.input_tokens:
                counts.setdefault(f"{each.manner} {turn.cell} {turn.prompt}", []).append(count)
    return counts


def _for_an_audit(result: Comparison, sample: Sample) -> Comparison:
    """There is no later round to confirm a difference, and no baseline to be unchanged from."""
    kind = sample.kind
    if isinstance(result, Different):
        is_off_a_bank = kind.has_own_reference and bool(kind.proves) and result.is_large
        return replace(result, is_decisive=bool(sample.reference) or is_off_a_bank, rounds=1)
    if not isinstance(result, Same) or result.proves is Evidence.REFERENCE:
        return result
    if not kind.proves:
        return result if sample.reference else TooLittle(result.what)
    has_failed = any(a.problem and not a.out_of_budget for a in sample.in_one_manner)
    shortfall = Shortfall.ANSWERS if sample.problem or has_failed else Shortfall.POWER
    return TooLittle(phrase("audit.cannot_tell"), shortfall)

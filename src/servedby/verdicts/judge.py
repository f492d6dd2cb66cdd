"""From findings to severity, incident and verdict. Pure, and the order of its input is nothing."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from servedby.core.findings import Finding, Headline, Onset, Strength
from servedby.core.phrases import Phrase, phrase
from servedby.core.rounds import Round
from servedby.core.words import Cause, Evidence, Identity, Kind, ProbeOutcome, Severity, Verdict

SIGNS_OF_A_SWAP = (
    Kind.MODEL_MISMATCH,
    Kind.FINGERPRINT_CHANGED,
    Kind.CANARY_REGRESSION,
    Kind.OUTPUT_DRIFT,
)
# The kinds in a family are signs of one thing, and so make one incident.
_SWAP, _LESS_REASONING = SIGNS_OF_A_SWAP[:-1], (Kind.REASONING_SPIKE, Kind.EFFORT_LOWERED)
_FAMILIES = (
    _SWAP,
    _LESS_REASONING,
    (Kind.HIDDEN_PROMPT, Kind.USAGE_INFLATED),
    (Kind.CONTEXT_SHRANK,),
    (Kind.REASONING_BEGAN, Kind.MANNER_CHANGED),
    (Kind.SCORE_DROP,),
)
_VAGUEST = (Kind.EFFORT_LOWERED, Kind.OUTPUT_DRIFT, Kind.SCORE_DROP)
MOST_TELLING_FIRST = (*_SWAP, *(k for k in Kind if k not in (*_SWAP, *_VAGUEST)), *_VAGUEST)
WORST_FIRST = (
    Verdict.DOWNGRADED,
    Verdict.REROUTED,
    Verdict.UPGRADED,
    Verdict.CHANGED,
    Verdict.SUSPICIOUS,
    Verdict.MATCH,
    Verdict.LEARNING,
)
_DIRECTIONS = (Identity.DOWNGRADED, Identity.REROUTED, Identity.UPGRADED, None)
_MAX_TOLD = 3


@dataclass(frozen=True, slots=True)
class Group:
    """The findings that make one incident, the most telling first."""

    findings: tuple[Finding, ...]

    @property
    def is_confirmed_swap(self) -> bool:
        """By later rounds, or by two detectors that see different answers."""
        signs = [each for each in self._accusing if each.kind in SIGNS_OF_A_SWAP]
        return any(map(_is_confirmed, signs)) or len({each.source for each in signs}) > 1

    @property
    def severity(self) -> Severity:
        if self.is_confirmed_swap or any(map(_is_confirmed, self._accusing)):
            return Severity.CRITICAL
        return Severity.INFO if all(map(_is_a_note, self.findings)) else Severity.WARNING

    @property
    def onset(self) -> Onset:
        """The lead's. But probes look only now and then, so others may have seen it sooner."""
        lead, earliest = self.findings[0].onset, min(each.onset.time for each in self.findings)
        return replace(lead, time=earliest) if lead.unit == "rounds" else lead

    @property
    def headline(self) -> Headline:
        lead = self.findings[0]
        # Once the upstream has named another model, the rest is no news.
        told = self.findings[: 1 if lead.kind is Kind.MODEL_MISMATCH else _MAX_TOLD]
        return Headline(
            kind=lead.kind,
            cause=lead.cause,
            severity=self.severity,
            what=phrase("sentences", parts=[each.sentence for each in told]),
            onset=self.onset,
        )

    @property
    def _accusing(self) -> list[Finding]:
        return [each for each in self.findings if each.direction is not Identity.UPGRADED]


@dataclass(frozen=True, slots=True)
class Ruling:
    verdict: Verdict
    evidence: Evidence
    detail: Phrase
    onset: Onset | None = None
    """None while nothing is wrong."""
    groups: tuple[Group, ...] = ()


def judge(
    findings: Iterable[Finding], rounds: Iterable[Round] = (), identity: Identity | None = None
) -> Ruling:
    """`rounds` are each probe's latest, and `identity` is that of the latest answer.

    The upstream's own word can worsen a verdict, and never clear one.
    """
    groups = _grouped(findings)
    accusing = [
        _by_findings(each)
        for each in groups
        if each.findings[0].cause is Cause.UPSTREAM and each.severity is not Severity.INFO
    ]
    worst = min(accusing, key=lambda each: WORST_FIRST.index(each.verdict), default=None)
    ruling = worst or _by_rounds(rounds) or _by_name(identity)
    return Ruling(ruling.verdict, ruling.evidence, ruling.detail, ruling.onset, groups)


def is_seconded(finding: Finding, findings: Iterable[Finding]) -> bool:
    """A detector that sees other answers has seen the swap too."""
    sources = {each.source for each in findings if each.kind in SIGNS_OF_A_SWAP}
    return finding.source in sources and len(sources) > 1


def _is_confirmed(finding: Finding) -> bool:
    """On its own. The upstream's word against itself needs nothing more."""
    is_strong = finding.strength in (Strength.REPEATED, Strength.DECISIVE)
    return is_strong or finding.kind is Kind.MODEL_MISMATCH


def _is_a_note(finding: Finding) -> bool:
    if finding.kind is Kind.REQUEST_CHANGED:
        # Users know of their own changes, but not of the model that a client strays or falls to.
        return finding.named_model is None
    return finding.kind in (Kind.SNAPSHOT_CHANGED, Kind.INPUT_DRIFT, Kind.MANNER_CHANGED)


def _grouped(findings: Iterable[Finding]) -> tuple[Group, ...]:
    groups: dict[object, list[Finding]] = {}
    for finding in sorted(findings, key=_rank):
        swap = next((own for own in groups.values() if _explains_scores(own[0], finding)), None)
        (swap or groups.setdefault(_subject(finding, groups.keys()), [])).append(finding)
    return tuple(Group(tuple(each)) for each in groups.values())


def _explains_scores(lead: Finding, finding: Finding) -> bool:
    """Worse scores join a sign of a swap. They have too many other causes to confirm it."""
    return (
        finding.kind is Kind.SCORE_DROP
        and lead.kind in SIGNS_OF_A_SWAP
        and lead.app in (None, finding.app)
    )


def _rank(finding: Finding) -> tuple[int, int, bool, bool, bool, str]:
    return (
        MOST_TELLING_FIRST.index(finding.kind),
        _DIRECTIONS.index(finding.direction),
        finding.is_confined,
        finding.app is not None,
        not _is_confirmed(finding),
        finding.detector,
    )


def _subject(finding: Finding, present: Iterable[object]) -> object:
    """Drift can be a sign of several things. It ranks last, and joins the likeliest of them.

    What was measured on one app is a subject apart, unless the whole target shows the same.
    """
    app = finding.app
    if finding.kind is Kind.OUTPUT_DRIFT:
        explanations = (_SWAP, finding.fault, _LESS_REASONING, (_LESS_REASONING, app))
        return next((each for each in explanations if each in present), (finding.kind, app))
    family = next((each for each in _FAMILIES if finding.kind in each), None)
    subject = family or finding.fault or finding.detector
    return subject if app is None or subject in present else (subject, app)


def _by_findings(group: Group) -> Ruling:
    named = [each for each in group.findings if each.direction]
    lead = min(named, key=lambda each: _DIRECTIONS.index(each.direction), default=group.findings[0])
    verdict = Verdict.CHANGED if group.is_confirmed_swap else Verdict.SUSPICIOUS
    return Ruling(Verdict(lead.direction or verdict), lead.rests_on, lead.sentence, group.onset)


def _by_rounds(rounds: Iterable[Round]) -> Ruling | None:
    latest: Sequence[Round] = sorted(rounds, key=lambda each: (-each.time, each.probe))
    for each in latest:
        # A doubt that makes no finding. It stands until that probe's next round.
        if each.outcome.is_fault and each.detail and each.evidence is not Evidence.NAMES:
            evidence, onset = each.evidence or Evidence.PROBES, Onset(each.time, is_estimate=True)
            return Ruling(Verdict.SUSPICIOUS, evidence, phrase("stop", what=each.detail), onset)
    matched = {each.evidence for each in latest if each.outcome is ProbeOutcome.MATCH}
    for evidence in (Evidence.REFERENCE, Evidence.PROBES):
        if evidence in matched:
            return Ruling(Verdict.MATCH, evidence, phrase(f"ruling.{evidence}"))
    return None


def _by_name(identity: Identity | None) -> Ruling:
    if identity and identity.is_mismatch:
        return Ruling(Verdict.LEARNING, Evidence.NAMES, phrase("ruling.accepted"))
    is_as_claimed = identity in (Identity.SAME, Identity.ALLOWED)
    detail = phrase(f"ruling.{identity or Identity.UNREPORTED}")
    return Ruling(Verdict.MATCH if is_as_claimed else Verdict.LEARNING, Evidence.NAMES, detail)

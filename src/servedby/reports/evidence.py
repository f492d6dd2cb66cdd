"""The evidence report, in words that a provider's support desk can follow."""

from collections.abc import Iterator, Sequence
from importlib.metadata import version

from servedby.core.findings import Finding
from servedby.core.times import iso
from servedby.core.words import Cause, Evidence, Kind, Severity
from servedby.dialects.credentials import NO_ACCOUNT
from servedby.reports.case import Case, IncidentCase
from servedby.reports.document import Block, Bullets, Heading, Paragraph, Table
from servedby.store.rounds import Round

_BARS = "▁▂▃▄▅▆▇█"
_METHODS = {
    Evidence.NAMES: "The upstream's own response names the model that answered.",
    Evidence.TRAFFIC: "Ordinary responses, held against their requests and earlier responses.",
    Evidence.PROBES: "Fixed test prompts, held against this endpoint's own earlier answers.",
    Evidence.REFERENCE: "Fixed test prompts, held against a trusted endpoint or known models.",
}
_CAUSES = {
    Cause.UPSTREAM: "the upstream",
    Cause.CLIENT: "the client, and not the upstream",
    Cause.INPUT: "the users' input, and not the upstream",
    Cause.UNKNOWN: "unknown",
}
_LIMITS = (
    "Intent. A fault, a fallback and a deliberate swap look the same from outside.",
    "Which hop made a change. Only the endpoint named here was observed.",
    "That an equal name means an equal model. A name is the upstream's claim.",
    "That a changed model is a worse one. Other weights, a hidden prompt and other sampling "
    "settings all change a fingerprint.",
    "What was invoiced. Costs come from list or configured prices and the reported token counts.",
    "Its own origin. It is not signed; the request ids let the provider check it in its own logs.",
)


def report_of(cases: Sequence[Case], since: float, now: float) -> list[Block]:
    period = f"from {_time(since)} on" if since else "all that is stored"
    return [
        Heading("Which model answered: an evidence report", 1),
        Paragraph(
            f"Made by servedby {version('servedby')} at {_time(now)}, covering {period}. "
            "Times are in UTC. It holds no keys, prompts or answers."
        ),
        *(block for case in cases for block in case_blocks(case)),
        Heading("What this does not prove", 2),
        Bullets(_LIMITS),
    ]


def case_blocks(case: Case, *, in_brief: bool = False) -> Iterator[Block]:
    target, ruling = case.status.record.target, case.status.ruling
    yield Heading(f"{target}: {ruling.verdict}", 2, ruling.verdict)
    detail = ruling.detail.rstrip(".")
    account = "With no key" if target.account == NO_ACCOUNT else f"On account {target.account}"
    yield Paragraph(f"{account}, by the evidence of {ruling.evidence}: {detail}.")
    if case.served:
        yield Heading("Asked for and served", 3)
        yield Table(
            ("Asked for", "Served", "Identity", "Answers", "First", "Last"),
            [
                [
                    *(target.model, each.served_model or "not named", each.identity),
                    *(f"{each.count:,}", _time(each.first_at), _time(each.last_at)),
                ]
                for each in case.served
            ],
        )
    if case.earlier_incidents:
        yield Paragraph(f"Earlier incidents that are left out: {case.earlier_incidents}.")
    for episode in case.episodes:
        yield from _episode(episode, in_brief)
    if case.overcharges:
        yield Heading("Estimated overcharge", 3)
        rows = [[each.basis, f"{each.exchanges:,}", _usd(each.usd)] for each in case.overcharges]
        yield Table(("Basis", "Requests", "US dollars"), rows)
    elif not in_brief and any(each.incident.cause is Cause.UPSTREAM for each in case.episodes):
        yield Heading("Estimated overcharge", 3)
        yield Paragraph(
            "None can be estimated: no answer in this period shows a cheaper model or extra tokens."
        )
    for trend in case.canary_trends:
        yield from _trend(trend)


def _episode(episode: IncidentCase, in_brief: bool) -> Iterator[Block]:
    incident = episode.incident
    title = f"Incident {incident.id}: {incident.kind.replace('_', ' ')}, {incident.severity}"
    yield Heading(title, 3, incident.severity)
    end = f"until {_time(incident.resolved_at)}" if incident.resolved_at else "and still open"
    when = f"Since {_time(incident.opened_at)}, {end}"
    when = f"At {_time(incident.opened_at)}" if incident.resolved_at == incident.opened_at else when
    scope = " Its figures include the time before this period." * episode.began_before_the_period
    yield Paragraph(f"{when}. Cause: {_CAUSES[incident.cause]}.{scope}")
    findings = [each.finding for each in episode.findings]
    if in_brief:
        yield Bullets([each.summary for each in findings])
        return
    rows = [[each.summary, _METHODS[_rests_on(each)], _strength(each)] for each in findings]
    yield Table(("Finding", "Method", "Strength"), rows)
    if episode.request_ids and incident.cause is Cause.UPSTREAM:
        is_named = incident.kind is Kind.MODEL_MISMATCH
        which = "that another model answered" if is_named else "during the incident"
        yield Paragraph(f"The first and last requests {which}, by the provider's own ids:")
        rows = [[_time(time), name, model or ""] for time, name, model in episode.request_ids]
        yield Table(("Time", "Request id", "Named in the response"), rows)


def _rests_on(finding: Finding) -> Evidence:
    return Evidence(finding.evidence.get("rests_on", Evidence.TRAFFIC))


def _strength(finding: Finding) -> str:
    evidence = finding.evidence
    if "faults" in evidence:
        return f"Seen directly, in {evidence['faults']:,} of {evidence['of']:,} answers."
    is_confirmed = finding.severity is Severity.CRITICAL
    rounds = "Confirmed by a later round." if is_confirmed else "Not confirmed by a later round."
    if probabilities := evidence.get("probabilities"):
        model, probability = next(iter(probabilities.items()))
        return f"{probability:.0%} for {model}, among the known models only. {rounds}"
    if exponent := int(evidence.get("log10_e_value", 0)):
        odds = f"1 in {10 ** min(exponent, 9):,}"
        return (
            f"Chance gives such a result at most {odds} times, if answers are independent. {rounds}"
        )
    if _rests_on(finding) is not Evidence.TRAFFIC:
        return f"Beyond the margin of known noise. {rounds}"
    if evidence.keys() & {"moved", "share", "before_tokens", "extra_usd_per_1000_requests"}:
        return "A statistical test, set to under one false alarm a year."
    return "Seen directly."


def _trend(trend: list[Round]) -> Iterator[Block]:
    latest = trend[-1]
    dimensions = [each.figures.get("dimensions", {}) for each in trend]
    names = sorted({name for each in dimensions for name in each})
    rows = [_trend_row("all", [each.score for each in trend])]
    rows += [_trend_row(n, [each.get(n) for each in dimensions]) for n in names if names[1:]]
    yield Heading(f"Canaries, suite {latest.figures['suite']} ({latest.version})", 3)
    yield Paragraph(
        f"{len(trend)} rounds, {_time(trend[0].time)} to {_time(latest.time)}. "
        f"Latest: {latest.outcome}. {latest.detail or latest.problem}."
    )
    yield Table(("Dimension", "0 to 100%", "First", "Lowest", "Latest"), rows)


def _trend_row(name: str, scores: Sequence[float | None]) -> list[str]:
    known = [score for score in scores if score is not None]
    chart = " ".join(
        "··" if score is None else _BARS[round(score * (len(_BARS) - 1))] * 2 for score in scores
    )
    figures = [f"{each:.0%}" for each in (known[0], min(known), known[-1])] if known else ["-"] * 3
    return [name, chart, *figures]


def _time(time: float) -> str:
    return iso(time)[:19].replace("T", " ")


def _usd(usd: float | None) -> str:
    return "unknown, for want of a price" if usd is None else f"{usd:,.{2 if usd >= 1 else 4}f}"

"""The evidence report, in words that a provider's support desk can follow."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from importlib.metadata import version
from typing import Any

from servedby.core.exchange import Target
from servedby.core.findings import Finding, Onset
from servedby.core.phrases import Language, phrase
from servedby.core.rounds import Round
from servedby.core.times import iso
from servedby.core.words import Cause, Kind
from servedby.dialects.credentials import NO_ACCOUNT
from servedby.messages import say, term
from servedby.reports.case import Case, IncidentCase
from servedby.reports.conclusion import conclusion, shares
from servedby.reports.document import Block, Bullets, Heading, Paragraph, Table, masked
from servedby.reports.examples import Example
from servedby.store.audits import AuditRecord
from servedby.verdicts.judge import SIGNS_OF_A_SWAP, is_seconded

_MAX_QUOTED_CHARS = 120
_BARS = "▁▂▃▄▅▆▇█"
_LIMITS = ("intent", "hop", "name", "worse", "invoice", "origin")


@dataclass(frozen=True, slots=True)
class Writer:
    language: Language
    in_brief: bool = False
    hides_names: bool = False
    """Those of accounts and conversations."""
    trace_url: str | None = None

    def report(self, cases: Sequence[Case], since: float, now: float) -> list[Block]:
        made = {"version": version("servedby"), "now": _time(now), "since": since and _time(since)}
        return [
            Heading(self._say("title"), 1),
            Paragraph(self._say("made", **made)),
            *(block for case in cases for block in self.case(case)),
            Heading(self._say("limits"), 2),
            Bullets([self._say(f"limit.{each}") for each in _LIMITS]),
        ]

    def case(self, case: Case) -> list[Block]:
        names = case.private_names if self.hides_names else ()
        return [masked(block, names) for block in self._case(case)]

    def _case(self, case: Case) -> Iterator[Block]:
        target, ruling = case.status.record.target, case.status.ruling
        yield Heading(self._say("target", target=target, verdict=ruling.verdict), 2, ruling.verdict)
        account = None if target.account == NO_ACCOUNT else target.account
        detail = say(ruling.detail, self.language).rstrip(".。")
        yield Paragraph(
            self._say("ruling", account=account, evidence=ruling.evidence, detail=detail)
        )
        if ruling.onset:
            yield Paragraph(self._since(ruling.onset))
        yield from self._served(case)
        if case.status.audit:
            yield from self._audit(case.status.audit, target.model)
        if case.earlier_incidents:
            yield Paragraph(self._say("left_out", count=case.earlier_incidents))
        for each in case.episodes:
            yield from self._incident(each)
        yield from self._overcharge(case)
        for trend in case.canary_trends:
            yield from self._trend(trend)
        for score in case.status.scores:
            yield Paragraph(say(phrase("scores.standing", score=score), self.language))

    def _served(self, case: Case) -> Iterator[Block]:
        rows = [
            [
                *(case.status.record.target.model, each.served_model or self._say("not_named")),
                *(self._word(each.identity), f"{each.count:,}"),
                *(_time(each.first_at), _time(each.last_at)),
            ]
            for each in case.served
        ]
        if rows:
            yield Heading(self._say("served"), 3)
            yield self._table("Asked for|Served|Identity|Answers|First|Last", rows)
        is_disputed = any(each.incident.kind in SIGNS_OF_A_SWAP for each in case.episodes)
        if rows and is_disputed and not any(each.identity.is_mismatch for each in case.served):
            yield Paragraph(self._say("same_name"))

    def _audit(self, audit: AuditRecord, model: str) -> Iterator[Block]:
        title = self._say("audit", time=_time(audit.time), verdict=audit.verdict)
        yield Heading(title, 3, audit.verdict)
        yield Paragraph(say(conclusion(audit, model), self.language))
        if audit.findings and not self.in_brief:
            yield self._findings(audit.findings)
        rows = [
            [term(each.name, "probe", self.language), self._word(each.outcome), self._told(each)]
            for each in audit.rounds
        ]
        yield self._table("Probe|Outcome|Detail", rows)
        yield from (Paragraph(say(each, self.language)) for each in shares(audit) + audit.caveats)
        if audit.request_ids and audit.verdict.is_fault and not self.in_brief:
            yield from self._requests(self._say("audit_requests"), audit.request_ids)

    def answers(self, rounds: Sequence[Round]) -> Iterator[Block]:
        """An appendix, of the rounds that found a fault."""
        for round_ in (each for each in rounds if each.outcome.is_fault and each.transcript):
            turns = Counter((t.prompt, t.answer, t.category) for t in round_.transcript)
            rows = [[*turn, f"{times:,}"] for turn, times in sorted(turns.items())]
            yield Heading(self._say("answers", probe=round_.name), 2)
            yield self._table("Asked|Answered|Read as|Calls", rows)

    def _requests(self, lead: str, ids: Sequence[tuple[float, str, str | None]]) -> Iterator[Block]:
        yield Paragraph(lead)
        rows = [[_time(time), name, model or ""] for time, name, model in ids]
        yield self._table("Time|Request id|Named in the response", rows)

    def _incident(self, case: IncidentCase) -> Iterator[Block]:
        incident = case.incident
        yield Heading(self._say("incident", incident=incident), 3, incident.severity)
        opened, resolved = (
            _time(incident.opened_at),
            incident.resolved_at and _time(incident.resolved_at),
        )
        span = {
            "opened": opened,
            "resolved": resolved,
            "began_earlier": case.began_before_the_period,
        }
        is_event = incident.resolved_at == incident.opened_at
        yield Paragraph(self._say("span", cause=incident.cause, is_event=is_event, **span))
        if not is_event:
            yield Paragraph(self._since(incident.onset))
        # A report goes to a provider, so it says how an incident ended and not what the team wrote.
        for note in (each for each in incident.notes if each.what != "acknowledged"):
            bare = replace(note, by=None, text=None)
            yield Paragraph(say(bare.told(_time(note.time)), self.language))
        yield self._findings([each.finding for each in case.findings])
        if incident.apps:
            yield Paragraph(say(phrase("apps.affected", apps=incident.apps), self.language))
        if incident.traces:
            template = None if self.hides_names else self.trace_url
            told = (phrase("apps.trace", url=t.url(template), **asdict(t)) for t in incident.traces)
            yield Bullets([say(each, self.language) for each in told])
        if incident.cause is not Cause.UPSTREAM or self.in_brief:
            return
        if case.examples:
            yield Paragraph(self._say("examples"))
            rows = [row for each in case.examples for row in self._example(each)]
            yield self._table("Probe|Asked|Time|Request id|Answered", rows)
        if case.request_ids:
            is_named = incident.kind is Kind.MODEL_MISMATCH
            yield from self._requests(self._say("requests", is_named=is_named), case.request_ids)
        has_ids = bool(case.request_ids) or any(each.after[1].request_id for each in case.examples)
        is_swap = incident.kind in SIGNS_OF_A_SWAP
        yield Paragraph(self._say("question", has_ids=has_ids, is_swap=is_swap))

    def _example(self, example: Example) -> Iterator[list[str]]:
        lead = [term(example.probe, "probe", self.language), _shortened(example.after[1].prompt)]
        for when, sent in (("before", example.before), ("after", example.after)):
            if sent:
                time, turn = sent
                is_counted = example.probe == "tokens"
                answer = self._say("counted", count=turn.category) if is_counted else turn.answer
                said = self._say(when, time=_time(time))
                yield [*lead, said, turn.request_id or "", _shortened(answer)]
                lead = ["", ""]

    def _findings(self, findings: Sequence[Finding]) -> Block:
        if self.in_brief:
            return Bullets([say(each.sentence, self.language) for each in findings])
        rows = [
            [
                say(each.sentence, self.language),
                self._say(f"method.{each.rests_on}"),
                self._say(
                    "strength",
                    finding=each,
                    figures=each.what.params,
                    is_seconded=is_seconded(each, findings),
                ),
            ]
            for each in findings
        ]
        return self._table("Finding|Method|Strength", rows)

    def _overcharge(self, case: Case) -> Iterator[Block]:
        is_accused = any(each.incident.cause is Cause.UPSTREAM for each in case.episodes)
        if case.overcharges or (is_accused and not self.in_brief):
            yield Heading(self._say("overcharge"), 3)
            rows = [
                [
                    say(each.basis, self.language),
                    f"{each.exchanges:,}",
                    self._say("usd", usd=each.usd),
                ]
                for each in case.overcharges
            ]
            table = self._table("Basis|Requests|US dollars", rows)
            yield table if rows else Paragraph(self._say("no_overcharge"))

    def _trend(self, trend: list[Round]) -> Iterator[Block]:
        latest = trend[-1]
        dimensions = [each.figures.get("dimensions", {}) for each in trend]
        names = sorted({name for each in dimensions for name in each})
        rows = [_trend_row(self._say("all"), [each.score for each in trend])]
        rows += [_trend_row(n, [each.get(n) for each in dimensions]) for n in names if names[1:]]
        yield Heading(
            self._say("canaries", suite=latest.figures["suite"], version=latest.version), 3
        )
        span = {"first": _time(trend[0].time), "last": _time(latest.time), "count": len(trend)}
        yield Paragraph(self._say("trend", told=self._told(latest), **span))
        yield self._table("Dimension|0 to 100%|Earliest|Lowest|Latest", rows)

    def _since(self, onset: Onset) -> str:
        return say(onset.told(_time(onset.time)), self.language)

    def _told(self, round_: Round) -> str:
        return say(round_.told, self.language)

    def _table(self, titles: str, rows: Sequence[Sequence[str]]) -> Table:
        return Table([term(each, "column", self.language) for each in titles.split("|")], rows)

    def _word(self, value: str) -> str:
        return term(value, "word", self.language)

    def _say(self, code: str, /, **params: Any) -> str:
        return say(phrase(f"report.{code}", **params), self.language)


def _trend_row(name: str, scores: Sequence[float | None]) -> list[str]:
    known = [score for score in scores if score is not None]
    chart = " ".join(
        "··" if score is None else _BARS[round(score * (len(_BARS) - 1))] * 2 for score in scores
    )
    figures = [f"{each:.0%}" for each in (known[0], min(known), known[-1])] if known else ["-"] * 3
    return [name, chart, *figures]


def file_name(target: Target, now: float) -> str:
    """Models are named by upstreams and apps, so only plain characters are kept."""
    name = re.sub(r"[^A-Za-z0-9.]+", "-", f"{target.model[:60]} {target.host[:60]}").strip("-")
    return f"servedby-{name}-{re.sub('[-:]', '', iso(now)[:19])}.html"


def _shortened(text: str) -> str:
    text = " ".join(text.split())
    return text if len(text) <= _MAX_QUOTED_CHARS else f"{text[:_MAX_QUOTED_CHARS]}…"


def _time(time: float) -> str:
    return iso(time)[:19].replace("T", " ")

"""Targets, exchanges and rounds as JSON, the same for commands and for the API."""

from dataclasses import asdict, fields
from typing import TYPE_CHECKING, Any

from servedby.core.exchange import Exchange, Target, Usage
from servedby.core.phrases import Language, phrase
from servedby.core.times import iso
from servedby.messages import say
from servedby.verdicts.records import onset_record

if TYPE_CHECKING:  # `--help` must not wait for the store to load.
    from servedby.core.rounds import Round
    from servedby.store.audits import AuditRecord
    from servedby.store.drift import Standing
    from servedby.verdicts.status import Status

_FIGURES = """
    suite errors interval dimensions latency_s length_mean length_sd refusal_rate similarity
    centroid_cosine similarity_method similarity_problem direction worse better
    smallest_visible_drop rules
    """.split()


# These come last, so that the columns of a CSV keep the places that they were released in.
_ADDED_KEYS = ("provider", "app", "trace_id", "response_id")
_OWN_KEYS = [
    each.name
    for each in fields(Exchange)
    if each.name not in ("uid", "time", "target", "usage", *_ADDED_KEYS)
]
_USAGE_KEYS = [each.name for each in fields(Usage)]
EXCHANGE_KEYS = (
    *("time", "host", "account", "requested_model"),
    *(*_OWN_KEYS, *_USAGE_KEYS, "tokens_per_s", *_ADDED_KEYS),
)


def exchange_record(exchange: Exchange) -> dict[str, Any]:
    target = exchange.target
    values = (
        *(iso(exchange.time), target.host, target.account, target.model or None),
        *(getattr(exchange, key) for key in _OWN_KEYS),
        *(getattr(exchange.usage, key) for key in _USAGE_KEYS),
        exchange.tokens_per_s,
        *(getattr(exchange, key) for key in _ADDED_KEYS),
    )
    return dict(zip(EXCHANGE_KEYS, values, strict=True))


def status_record(target: "Status", language: Language = "en") -> dict[str, Any]:
    record = target.record
    return {
        "id": record.id,
        "host": record.target.host,
        "model": record.target.model or None,
        "account": record.target.account,
        "verdict": target.ruling.verdict,
        "evidence": target.ruling.evidence,
        "detail": say(target.ruling.detail),
        "text": say(target.ruling.detail, language),
        **onset_record(target.ruling.onset),
        "coverage": "complete" if target.is_covered else "incomplete",
        "superseded": target.is_superseded,
        "served_model": record.served_model,
        "exchanges": record.exchanges,
        "last_seen_at": iso(record.last_seen_at),
        "steering": sorted({each.kind for each in target.steering}),
        "drift": target.drift and _drift_record(target.drift, language),
        "scores": [
            asdict(each) | {"text": say(phrase("scores.standing", score=each), language)}
            for each in target.scores
        ],
        "probes": {each.probe: round_record(each, language) for each in target.last_rounds},
        "unprobed": target.why_unprobed and say(target.why_unprobed, language),
        "unchecked": [
            {"check": name, "lacks": lack, "reason": say(phrase(f"spans.lack.{lack}"), language)}
            for name, lack in target.unchecked.items()
        ],
        "audit": target.audit and audit_record(target.audit, target.record.target.model, language),
        "probe_tokens_today": target.spent_today.tokens,
        "probe_cost_usd_today": round(target.spent_today.usd, 6),
    }


def _drift_record(drift: "Standing", language: Language) -> dict[str, Any]:
    return {
        "answers": drift.answers,
        "needed": drift.needed,
        "comparable": drift.is_comparable,
        "output_score": drift.output.score,
        "output_moved": drift.output.moved,
        "input_score": drift.input.score,
        "input_moved": drift.input.moved,
        "limit": say(phrase("status.drift_limit")),
        "obstacle": drift.obstacle,
        "advice": drift.obstacle
        and say(phrase("drift.obstacle", obstacle=drift.obstacle), language),
    }


def audit_record(audit: "AuditRecord", model: str, language: Language) -> dict[str, Any]:
    from servedby.reports.conclusion import conclusion, next_step

    concluded, step = conclusion(audit, model), next_step(audit)
    return {
        "time": iso(audit.time),
        "verdict": audit.verdict,
        "findings": [
            {
                "kind": each.kind,
                "summary": say(each.sentence),
                "text": say(each.sentence, language),
                "evidence": each.evidence,
            }
            for each in audit.findings
        ],
        "still_standing": [say(each.sentence) for each in audit.earlier],
        "not_checked": [
            {"probe": name, "reason": say(why)} for name, why in audit.not_checked.items()
        ],
        "summary": say(concluded),
        "text": say(concluded, language),
        "shares": [{"probe": name, **asdict(share)} for name, share in audit.shares.items()],
        "next_step": step and say(step),
    }


def _words_of(round_: "Round") -> dict[str, Any]:
    detail, problem = (each and say(each) for each in (round_.detail, round_.problem))
    return {"detail": detail or "", "problem": problem}


def round_record(round_: "Round", language: Language = "en") -> dict[str, Any]:
    return {
        "id": f"p{round_.id}",
        "probe": round_.name,
        "time": iso(round_.time),
        "outcome": round_.outcome,
        "evidence": round_.evidence,
        **_words_of(round_),
        "text": say(round_.told, language),
        "conversation": round_.conversation,
        "answers": len(round_.transcript),
    }


def canary_record(target: Target, round_: "Round") -> dict[str, Any]:
    return {
        "host": target.host,
        "model": target.model,
        "id": f"p{round_.id}",
        "time": iso(round_.time),
        "score": round_.score,
        "verdict": round_.outcome,
        **_words_of(round_),
        "answers": len(round_.transcript),
    } | {name: round_.figures.get(name) for name in _FIGURES}


def turn_records(round_: "Round", baseline: dict[str, dict[str, int]]) -> list[dict[str, Any]]:
    return [
        {
            "prompt": turn.prompt,
            "answer": turn.answer,
            "category": turn.category,
            "baseline": baseline.get(turn.cell),
        }
        for turn in sorted(round_.transcript, key=lambda turn: turn.cell)
    ]

"""Says in the log what happened."""

import logging
from dataclasses import asdict

from servedby.core.capture import Gap
from servedby.core.exchange import Exchange
from servedby.core.words import GapReason, Outcome, Severity
from servedby.messages import say
from servedby.verdicts.ledger import News

log = logging.getLogger(__name__)

_EXCHANGE_FIELDS = ("app", "served_model", "identity", "status", "outcome", "latency_s", "cost_usd")


class Announcer:
    def __init__(self) -> None:
        self._known_gaps: set[tuple[GapReason, str]] = set()

    def exchange(self, exchange: Exchange) -> None:
        if not log.isEnabledFor(logging.DEBUG):
            return
        usage, ending = exchange.usage, exchange.error or exchange.finish_reason or exchange.outcome
        fields = asdict(exchange.target) | asdict(usage)
        fields |= {name: getattr(exchange, name) for name in _EXCHANGE_FIELDS}
        parts = [
            f"{exchange.target} -> {exchange.served_model or '?'} ({exchange.identity})"
            if exchange.served_model or exchange.outcome is Outcome.OK
            else exchange.target,
            f"{exchange.status or exchange.outcome} {ending}",
            usage.total_tokens and f"{usage.input_tokens or 0}+{usage.output_tokens or 0} tokens",
            exchange.latency_s and f"{exchange.latency_s:.2f}s",
            exchange.cost_usd and f"${exchange.cost_usd:.4f}",
        ]
        log.debug(", ".join(str(part) for part in parts if part), extra={"fields": fields})

    def gap(self, gap: Gap) -> None:
        if (gap.reason, gap.host) not in self._known_gaps:
            self._known_gaps.add((gap.reason, gap.host))
            log.warning("Traffic to %s went unobserved: %s", gap.host, say(gap.explanation))

    def news(self, news: News) -> None:
        is_calm = news.event == "resolved" or news.incident.severity is Severity.INFO
        incident = news.incident
        fields = asdict(incident.target) | {"event": news.event, "incident": incident.id}
        fields |= {"kind": incident.kind, "cause": incident.cause, "severity": incident.severity}
        fields["apps"] = list(incident.apps)
        log.log(logging.INFO if is_calm else logging.WARNING, "%s", news, extra={"fields": fields})

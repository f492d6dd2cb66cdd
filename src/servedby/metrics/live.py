"""Counters and histograms of this worker process."""

from functools import lru_cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, disable_created_metrics

from servedby.core.capture import Gap
from servedby.core.exchange import Exchange, Target
from servedby.core.words import GapReason, Outcome, ProbeOutcome
from servedby.metrics.labels import LabelCap
from servedby.store.spend import Spend

_MAX_MODELS = 200
_MAX_SERVED_MODELS = 600
_MAX_APPS = 100
_MAX_APPS_OF_MODELS = 600
_MAX_SCORE_NAMES = 100
_SERIES_AT_HAND = 1000
_BUCKETS_S = (0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 20, 40, 80, 160, 320, 600)


class Metrics:
    def __init__(self) -> None:
        disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        self._models = LabelCap(_MAX_MODELS)
        self._served_models = LabelCap(_MAX_SERVED_MODELS)
        self._apps, self._apps_of_models = LabelCap(_MAX_APPS), LabelCap(_MAX_APPS_OF_MODELS)
        # Finding a series takes several times as long as counting in it.
        self._series = lru_cache(_SERIES_AT_HAND)(lambda metric, *values: metric.labels(*values))
        model = ("host", "model")
        self._requests = self._counter(
            "requests", "Exchanges.", *model, "served_model", "identity", "outcome", "app"
        )
        self._tokens = self._counter(
            "tokens", "Tokens. Cached is part of input, reasoning of output.", *model, "type", "app"
        )
        self._faults = self._counter(
            "protocol_faults", "Answers with status 200 that were broken.", *model, "fault"
        )
        self._cost = self._counter("cost_usd", "Estimated cost of traffic.", *model, "app")
        self._latency = self._histogram("request_duration", "Time to the end of an answer.")
        self._first_token = self._histogram(
            "time_to_first_token", "Time to a stream's first token."
        )
        self._rounds = self._counter("probe_rounds", "Probe rounds.", *model, "probe", "outcome")
        self._probe_tokens = self._counter("probe_tokens", "Tokens spent on probes.", *model)
        self._probe_cost = self._counter("probe_cost_usd", "Estimated cost of probes.", *model)
        self._budget_stops = self._counter(
            "probe_budget_stops", "Probe rounds stopped by the daily budget."
        )
        self._unobserved = self._counter(
            "unobserved", "Exchanges or connections that passed unobserved.", "reason"
        )
        self._score_names = LabelCap(_MAX_SCORE_NAMES)
        self._scores = self._counter(
            "scores", "Your scores, by whether their exchange was found.", "name", "outcome"
        )
        self.skimmed = self._counter(
            "skimmed", "Exchanges that skipped the costly checks, because analysis was behind."
        )
        self.worker_restarts = self._counter("worker_restarts", "Restarts of the worker process.")
        self.store_failures = self._counter("store_failures", "Failed writes to the database.")
        self.job_failures = self._counter(
            "job_failures", "Probes or actions lost to a fault of ours."
        )
        self._parse_failures = self._counter("parse_failures", "Answers that we could not read.")
        self._tls_failures = self._counter(
            "upstream_tls_failures", "Requests to an upstream whose certificate we refused."
        )
        self.queue_bytes = self._gauge("queue_bytes", "Exchanges that wait for analysis.")
        self.reload_ok = self._gauge("config_current", "0 if the last reload was refused.")
        self.reload_ok.set(1)
        self.ready = self._gauge("ready", "1 if a request can pass, as `/readyz` says.")
        self.patches_on = self._gauge("patches_enabled", "0 if `patches` is turned off.")
        self.patch_misfit = self._gauge(
            "patch_misfit", "1 for each patch that does not fit this mitmproxy.", "patch"
        )
        # A series that is born above zero is invisible to rate() and increase().
        for reason in GapReason:
            self._unobserved.labels(reason)

    def count_exchange(self, exchange: Exchange) -> None:
        is_ok = exchange.outcome is Outcome.OK
        signs = is_ok + (is_ok and exchange.cost_usd is not None)
        model = self._models(exchange.target.host, exchange.target.model, signs=signs)
        *_, served = self._served_models(*model, exchange.served_model or "", signs=signs)
        app = ""  # To Prometheus that is no label, so the series of unnamed traffic go on.
        if exchange.app:
            [app] = self._apps(exchange.app, signs=signs)
            *_, app = self._apps_of_models(*model, served, app, signs=signs)
        if not is_ok:
            self._parse_failures.inc(exchange.outcome is Outcome.UNREADABLE)
            self._tls_failures.inc(exchange.error == "upstream_certificate")
        self._series(self._requests, *model, served, exchange.identity, exchange.outcome, app).inc()
        for kind in ("input", "output", "cached", "reasoning"):
            if count := getattr(exchange.usage, f"{kind}_tokens"):
                self._series(self._tokens, *model, kind, app).inc(count)
        for fault in exchange.faults:
            self._faults.labels(*model, fault).inc()
        if exchange.cost_usd is not None:
            self._series(self._cost, *model, app).inc(exchange.cost_usd)
        if is_ok and exchange.latency_s is not None:
            self._series(self._latency, *model).observe(exchange.latency_s)
        if exchange.first_token_s is not None:
            self._series(self._first_token, *model).observe(exchange.first_token_s)

    def count_round(
        self, target: Target, probe: str, outcome: ProbeOutcome, spent: Spend, *, stopped: bool
    ) -> None:
        model = self._models(target.host, target.model, signs=3)
        self._rounds.labels(*model, probe, outcome).inc()
        self._probe_tokens.labels(*model).inc(spent.tokens)
        self._probe_cost.labels(*model).inc(spent.usd)
        self._budget_stops.inc(stopped)

    def count_scores(self, name: str, outcome: str, count: int) -> None:
        self._scores.labels(*self._score_names(name, signs=3), outcome).inc(count)

    def has_labels(self, target: Target) -> bool:
        return (target.host, target.model) in self._models

    def count_gap(self, gap: Gap) -> None:
        self._unobserved.labels(gap.reason).inc(gap.count)

    def _counter(self, name: str, meaning: str, *labels: str) -> Counter:
        return Counter(f"servedby_{name}_total", meaning, labels, registry=self.registry)

    def _gauge(self, name: str, meaning: str, *labels: str) -> Gauge:
        return Gauge(f"servedby_{name}", meaning, labels, registry=self.registry)

    def _histogram(self, name: str, meaning: str) -> Histogram:
        return Histogram(
            f"servedby_{name}_seconds",
            meaning,
            ("host", "model"),
            buckets=_BUCKETS_S,
            registry=self.registry,
        )

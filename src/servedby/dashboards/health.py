"""servedby's own health: can it see, store, probe and notify?"""

from servedby.dashboards.panels import (
    CHOSEN,
    Json,
    chart,
    dashboard,
    label_variable,
    model_variables,
    rate,
    stat,
    stored,
)

_OWN = 'instance=~"$instance"'


def health() -> Json:
    variables = [*model_variables(), label_variable("instance", "servedby_store_up")]
    rows = [_headlines(), _traffic(), _faults(), _probes()]
    return dashboard("servedby-health", "servedby: its own health", variables, rows)


def _headlines() -> list[Json]:
    def lacking(gauge: str) -> str:
        return f"sum(1 - {gauge})"

    return [
        stat(
            "Replicas down", "Not answering.", lacking(f'up{{job="servedby", {_OWN}}}'), bad="red"
        ),
        stat(
            "Without a store",
            "Replicas that cannot read the database.",
            lacking(f"servedby_store_up{{{_OWN}}}"),
            bad="red",
        ),
        stat(
            "Refused reloads",
            "Replicas that run an older config than their file's.",
            lacking(f"servedby_config_current{{{_OWN}}}"),
            bad="orange",
        ),
        stat(
            "Oldest unsent notification",
            "`servedby actions` says why it waits.",
            "max(servedby_outbox_oldest_seconds)",
            unit="s",
        ),
    ]


def _traffic() -> list[Json]:
    return [
        chart(
            "Exchanges",
            "By replica.",
            rate("requests_total", "instance", _OWN),
            "{{instance}}",
            "reqps",
        ),
        chart(
            "Waiting for analysis",
            "Past 256 MB, exchanges pass unobserved.",
            stored("queue_bytes", "instance", _OWN),
            "{{instance}}",
            "bytes",
        ),
        chart(
            "Unobserved",
            "Dropped, failed in analysis, tunnelled, or lost to a client that rejects our CA.",
            rate("unobserved_total", "reason", _OWN),
            "{{reason}}",
            "reqps",
        ),
    ]


def _faults() -> list[Json]:
    def an_hour(title: str, meaning: str, counter: str) -> Json:
        query = f"3600 * {rate(f'{counter}_total', 'instance', _OWN)}"
        return chart(f"{title} an hour", meaning, query, "{{instance}}", "short")

    return [
        an_hour("Parse failures", "Answers that we could not read.", "parse_failures"),
        an_hour(
            "TLS failures", "Upstreams' certificates that we refused.", "upstream_tls_failures"
        ),
        an_hour("Store failures", "They are retried.", "store_failures"),
        an_hour("Worker restarts", "Traffic is not affected by them.", "worker_restarts"),
    ]


def _probes() -> list[Json]:
    return [
        chart(
            "Since the last usable probe",
            "The verdict is this stale.",
            f"time() - {stored('probe_last_success_timestamp_seconds', 'host, model')}",
            "{{model}} at {{host}}",
            "s",
        ),
        chart(
            "Probe tokens today",
            "Of each model's budget, by all replicas.",
            "sum by (host, model) (max without (instance, job) "
            f"(servedby_probe_spend_today_tokens{{{CHOSEN}}}))",
            "{{model}} at {{host}}",
            "short",
        ),
    ]

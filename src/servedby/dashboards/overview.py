"""The overview: is anything wrong, since when, and on which target?"""

from servedby.dashboards.panels import (
    CHOSEN,
    OF_APPS,
    Json,
    app_variable,
    chart,
    dashboard,
    model_variables,
    quantile,
    rate,
    stat,
    stored,
    table,
    total,
)

_VERDICT_COLUMNS = ("host", "model", "account", "verdict", "evidence")
_INCIDENT_COLUMNS = ("host", "model", "account", "kind", "cause", "severity")
_MODEL = "{{model}} at {{host}}"


def overview() -> Json:
    rows = [_headlines(), _tables(), _evidence(), _traffic(), _apps()]
    return dashboard(
        "servedby-overview", "servedby: overview", [*model_variables(), app_variable()], rows
    )


def _headlines() -> list[Json]:
    def incidents(severity: str) -> str:
        return total("incidents_open", f'{CHOSEN}, severity="{severity}"')

    return [
        stat("Critical incidents", "Open and confirmed.", incidents("critical"), bad="red"),
        stat("Warnings", "Open, and minor or unconfirmed.", incidents("warning"), bad="orange"),
        stat(
            "Since",
            "When the oldest of these opened.",
            f"1000 * min(servedby_incident_opened_timestamp_seconds{{{CHOSEN}}})",
            unit="dateTimeFromNow",
        ),
        stat(
            "Halted or rerouted",
            "Actions in force. `servedby resume` lifts them.",
            total("actions_active"),
            bad="red",
        ),
        stat(
            "Unobserved",
            "Exchanges and connections that passed unseen. `servedby status` says why.",
            "round(sum(increase(servedby_unobserved_total[$__range])))",
            bad="orange",
        ),
        stat(
            "Probe spend today",
            "The estimated cost of probes since midnight UTC.",
            total("probe_spend_today_usd"),
            unit="currencyUSD",
        ),
    ]


def _tables() -> list[Json]:
    return [
        table(
            "Verdicts",
            "A match on names is only the upstream's claim; on probes, it means unchanged.",
            stored("target_verdict", ", ".join(_VERDICT_COLUMNS)),
            _VERDICT_COLUMNS,
            empty="No traffic yet",
        ),
        table(
            "Open incidents",
            "`servedby incidents` has the evidence.",
            stored("incidents_open", ", ".join(_INCIDENT_COLUMNS)),
            _INCIDENT_COLUMNS,
            empty="None",
        ),
    ]


def _evidence() -> list[Json]:
    return [
        chart(
            "Change in probes",
            "How strongly the latest probes differ from the baseline. An alarm needs 1 or more.",
            stored("probe_change_score", "host, model"),
            _MODEL,
            "short",
            alarm_at=1,
        ),
        chart(
            "Drift in answers",
            "The same for live answers to like prompts.",
            stored("drift_score", "host, model", f'{CHOSEN}, side="output"'),
            _MODEL,
            "short",
            alarm_at=1,
        ),
        chart(
            "Canary score",
            "The score of the last canary round. API errors do not count.",
            f"min by (host, model, suite) (servedby_canary_score_ratio{{{CHOSEN}}})",
            _MODEL + ": {{suite}}",
            "percentunit",
        ),
    ]


def _traffic() -> list[Json]:
    return [
        chart(
            "Asked for, and answered by",
            "Requests by the model that was asked for and the one that the upstream named.",
            rate("requests_total", "model, served_model, identity", OF_APPS),
            "{{model}} by {{served_model}} ({{identity}})",
            "reqps",
        ),
        chart(
            "Cost an hour",
            "Estimated from list prices, or from yours. Models with no known price are left out.",
            f"3600 * {rate('cost_usd_total', 'model', OF_APPS)}",
            "{{model}}",
            "currencyUSD",
        ),
        chart(
            "Latency, p95",
            "To the answer's end.",
            quantile(0.95, "request_duration"),
            "{{model}}",
            "s",
        ),
    ]


def _apps() -> list[Json]:
    columns = ("app", "host", "model", "kind", "severity")
    return [
        chart(
            "Requests by app",
            "The line with no name is traffic that names no app.",
            rate("requests_total", "app", OF_APPS),
            "{{app}}",
            "reqps",
        ),
        table(
            "Affected apps",
            "One incident can hit several.",
            stored("app_incidents_open", ", ".join(columns), OF_APPS),
            columns,
            empty="None",
        ),
    ]

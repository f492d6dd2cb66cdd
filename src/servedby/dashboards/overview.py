"""The overview: is anything wrong, on which target, and what does the traffic look like?"""

from servedby.dashboards.panels import Json, chart, dashboard, label_variable, stat, table

_CHOSEN = 'host=~"$host", model=~"$model"'
_VERDICT_COLUMNS = ("host", "model", "account", "verdict", "evidence")
_INCIDENT_COLUMNS = ("host", "model", "account", "kind", "cause", "severity")


def overview() -> Json:
    variables = [
        label_variable("host", "servedby_target_verdict"),
        label_variable("model", 'servedby_target_verdict{host=~"$host"}'),
    ]
    rows = [_headlines(), _tables(), _probes(), _traffic(), _speed()]
    return dashboard("servedby-overview", "servedby: overview", variables, rows)


def _rate(counter: str, by: str) -> str:
    return f"sum by ({by}) (rate(servedby_{counter}{{{_CHOSEN}}}[$__rate_interval]))"


def _headlines() -> list[Json]:
    def incidents(severity: str) -> str:
        return f'sum(servedby_incidents_open{{{_CHOSEN}, severity="{severity}"}}) or vector(0)'

    return [
        stat("Critical incidents", "Open and confirmed.", incidents("critical"), bad="red"),
        stat("Warnings", "Open, and minor or unconfirmed.", incidents("warning"), bad="orange"),
        stat(
            "Unobserved",
            "Exchanges and connections that passed unseen. `servedby status` says why.",
            "round(sum(increase(servedby_unobserved_total[$__range])))",
            bad="orange",
        ),
        stat(
            "Probe spend",
            "The estimated cost of probes in this time range.",
            f"sum(increase(servedby_probe_cost_usd_total{{{_CHOSEN}}}[$__range]))",
            unit="currencyUSD",
        ),
    ]


def _tables() -> list[Json]:
    return [
        table(
            "Verdicts",
            "A match on names is only the upstream's claim; on probes, it means unchanged.",
            f"max by ({', '.join(_VERDICT_COLUMNS)}) (servedby_target_verdict{{{_CHOSEN}}})",
            _VERDICT_COLUMNS,
            empty="No traffic yet",
        ),
        table(
            "Open incidents",
            "`servedby incidents` has the evidence.",
            f"max by ({', '.join(_INCIDENT_COLUMNS)}) (servedby_incidents_open{{{_CHOSEN}}})",
            _INCIDENT_COLUMNS,
            empty="None",
        ),
    ]


def _probes() -> list[Json]:
    return [
        chart(
            "Evidence of change",
            "How strongly the latest probes differ from the baseline. An alarm needs 1 or more.",
            f"max by (host, model, probe) (servedby_probe_change_score{{{_CHOSEN}}})",
            "{{model}} at {{host}}: {{probe}}",
            "short",
            alarm_at=1,
        ),
        chart(
            "Canary score",
            "The score of the last canary round. API errors do not count.",
            f"min by (host, model) (servedby_canary_score_ratio{{{_CHOSEN}}})",
            "{{model}} at {{host}}",
            "percentunit",
        ),
    ]


def _traffic() -> list[Json]:
    return [
        chart(
            "Asked for, and answered by",
            "Requests by the model that was asked for and the one that the upstream named.",
            _rate("requests_total", "model, served_model, identity"),
            "{{model}} by {{served_model}} ({{identity}})",
            "reqps",
        ),
        chart(
            "Outcomes",
            "How requests ended.",
            _rate("requests_total", "outcome"),
            "{{outcome}}",
            "reqps",
        ),
        chart(
            "Cost an hour",
            "Estimated from list prices, or from yours. Models with no known price are left out.",
            f"3600 * {_rate('cost_usd_total', 'model')}",
            "{{model}}",
            "currencyUSD",
        ),
    ]


def _speed() -> list[Json]:
    def p95(histogram: str) -> str:
        return f"histogram_quantile(0.95, {_rate(f'{histogram}_seconds_bucket', 'model, le')})"

    return [
        chart("Latency, p95", "To the answer's end.", p95("request_duration"), "{{model}}", "s"),
        chart("First token, p95", "Streams only.", p95("time_to_first_token"), "{{model}}", "s"),
        chart(
            "Tokens a second",
            "Cached tokens are part of input, and reasoning tokens of output.",
            _rate("tokens_total", "type"),
            "{{type}}",
            "short",
        ),
    ]

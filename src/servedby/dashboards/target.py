"""One target in depth: its probes, its canaries, and its traffic."""

from servedby.dashboards.panels import (
    OF_APPS,
    Json,
    app_variable,
    chart,
    dashboard,
    model_variables,
    quantile,
    rate,
    stored,
    table,
)


def target() -> Json:
    host, model = model_variables()
    one = {"multi": False, "includeAll": False, "current": {"text": "", "value": ""}}
    rows = [
        _verdicts(),
        _evidence(),
        _canaries(),
        _canary_answers(),
        _traffic(),
        _speed(),
        _scores(),
    ]
    return dashboard(
        "servedby-target", "servedby: one target", [host | one, model | one, app_variable()], rows
    )


def _verdicts() -> list[Json]:
    columns = ("account", "verdict", "evidence")
    return [
        table(
            "Verdict, by account",
            "One account can be served worse than the others.",
            stored("target_verdict", ", ".join(columns)),
            columns,
            empty="No traffic yet",
        ),
        chart(
            "Traffic baseline",
            "How much of it is learnt. Drift is judged from 100% on.",
            stored("drift_baseline_ratio", "account"),
            "{{account}}",
            "percentunit",
        ),
        chart(
            "Probe rounds an hour",
            "An invalid round had too few usable answers.",
            f"3600 * {rate('probe_rounds_total', 'probe, outcome')}",
            "{{probe}}: {{outcome}}",
            "short",
        ),
    ]


def _evidence() -> list[Json]:
    return [
        chart(
            "Change, by probe",
            "An alarm needs 1 or more.",
            stored("probe_change_score", "probe"),
            "{{probe}}",
            "short",
            alarm_at=1,
        ),
        chart(
            "Drift",
            "Of the answers (output), and of the prompts (input). An alarm needs 1 or more.",
            stored("drift_score", "side"),
            "{{side}}",
            "short",
            alarm_at=1,
        ),
        chart(
            "What moved",
            "In standard deviations. Shown only while there is some evidence of drift.",
            f"abs({stored('drift_feature_shift', 'side, feature')})",
            "{{side}}: {{feature}}",
            "short",
        ),
    ]


def _canaries() -> list[Json]:
    return [
        chart(
            "Canary score, 95% interval",
            "Of the last round.",
            stored("canary_bound_ratio", "suite, bound"),
            "{{suite}}: {{bound}}",
            "percentunit",
        ),
        chart(
            "By dimension",
            "A few questions each, so these are noisy.",
            stored("canary_dimension_ratio", "dimension"),
            "{{dimension}}",
            "percentunit",
        ),
        chart(
            "Familiar rules firing",
            "They also fire by chance, and open no incident unless told to.",
            stored("canary_rule_firing", "rule"),
            "{{rule}}",
            "bool",
        ),
    ]


def _canary_answers() -> list[Json]:
    return [
        chart(f"Canary {title}", meaning, stored(f"canary_{gauge}", "suite"), "{{suite}}", unit)
        for title, meaning, gauge, unit in (
            ("similarity", "To the baseline's answers.", "similarity_ratio", "percentunit"),
            ("length", "The mean, in characters.", "length_mean_characters", "short"),
            ("refusals", "Their share of the answers.", "refusal_ratio", "percentunit"),
            ("latency", "The median. Alone it never means a change.", "latency_seconds", "s"),
        )
    ]


def _scores() -> list[Json]:
    return [
        chart(
            "Your own scores",
            "The mean of the latest, and of the baseline.",
            stored("score_mean", "account, app, name, period", OF_APPS),
            "{{name}} {{app}}: {{period}}",
            "short",
        )
    ]


def _traffic() -> list[Json]:
    return [
        chart(
            "Answered by",
            "As the upstream names it.",
            rate("requests_total", "served_model, identity", OF_APPS),
            "{{served_model}} ({{identity}})",
            "reqps",
        ),
        chart(
            "Outcomes",
            "How requests ended.",
            rate("requests_total", "outcome", OF_APPS),
            "{{outcome}}",
            "reqps",
        ),
        chart(
            "Tokens a second",
            "Cached tokens are part of input, and reasoning tokens of output.",
            rate("tokens_total", "type", OF_APPS),
            "{{type}}",
            "short",
        ),
    ]


def _speed() -> list[Json]:
    return [
        chart(f"{title}, p{share * 100:.0f}", meaning, quantile(share, histogram), "{{model}}", "s")
        for title, meaning, histogram in (
            ("Latency", "To the answer's end.", "request_duration"),
            ("First token", "Streams only.", "time_to_first_token"),
        )
        for share in (0.5, 0.95)
    ]

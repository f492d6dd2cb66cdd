"""The few Grafana building blocks that our dashboards use."""

import json
from collections.abc import Sequence
from typing import Any

type Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_HEIGHTS = {"stat": 4, "table": 7, "timeseries": 8}


CHOSEN = 'host=~"$host", model=~"$model"'
OF_APPS = f'{CHOSEN}, app=~"$app"'
"""For the metrics that have the label. Its "All" also matches traffic with no app."""


def rate(counter: str, by: str, among: str = CHOSEN) -> str:
    """Each replica counts its own."""
    return f"sum by ({by}) (rate(servedby_{counter}{{{among}}}[$__rate_interval]))"


def stored(gauge: str, by: str, among: str = CHOSEN) -> str:
    """Every replica reports the same value from the shared store, so these must not be summed."""
    return f"max by ({by}) (servedby_{gauge}{{{among}}})"


def total(gauge: str, among: str = CHOSEN) -> str:
    return f"sum(max without (instance, job) (servedby_{gauge}{{{among}}})) or vector(0)"


def quantile(share: float, histogram: str) -> str:
    return f"histogram_quantile({share}, {rate(f'{histogram}_seconds_bucket', 'model, le')})"


def stat(title: str, description: str, query: str, *, unit: str = "short", bad: str = "") -> Json:
    """`bad` is the colour of a value above zero; without one the value is neutral."""
    steps = [{"color": "green", "value": None}, {"color": bad, "value": 1}]
    return _panel("stat", title, description, [{"expr": query, "instant": True}]) | {
        "options": {"colorMode": "background" if bad else "none", "graphMode": "none"},
        "fieldConfig": {
            "defaults": {"unit": unit, "noValue": "-"}
            | ({"thresholds": {"mode": "absolute", "steps": steps}} if bad else {}),
            "overrides": [],
        },
    }


def table(title: str, description: str, query: str, columns: Sequence[str], empty: str) -> Json:
    target = {"expr": query, "instant": True, "format": "table"}
    arrangement = {
        "excludeByName": {"Time": True, "Value": True},
        "indexByName": {name: index for index, name in enumerate(columns)},
    }
    return _panel("table", title, description, [target]) | {
        "transformations": [{"id": "organize", "options": arrangement}],
        "fieldConfig": {"defaults": {"unit": "none", "noValue": empty}, "overrides": []},
    }


def chart(
    title: str, description: str, query: str, legend: str, unit: str, alarm_at: float | None = None
) -> Json:
    defaults: Json = {"unit": unit, "min": 0}
    if alarm_at is not None:
        steps = [{"color": "green", "value": None}, {"color": "red", "value": alarm_at}]
        defaults["thresholds"] = {"mode": "absolute", "steps": steps}
        defaults["custom"] = {"thresholdsStyle": {"mode": "dashed"}}
    return _panel("timeseries", title, description, [{"expr": query, "legendFormat": legend}]) | {
        "fieldConfig": {"defaults": defaults, "overrides": []}
    }


def label_variable(label: str, series: str) -> Json:
    return {
        "name": label,
        "type": "query",
        "datasource": _SOURCE,
        "query": f"label_values({series}, {label})",
        "refresh": 2,
        "multi": True,
        "includeAll": True,
        "allValue": ".*",
        "current": {"text": "All", "value": "$__all", "selected": True},
    }


def model_variables() -> list[Json]:
    return [
        label_variable("host", "servedby_target_verdict"),
        label_variable("model", 'servedby_target_verdict{host=~"$host"}'),
    ]


def app_variable() -> Json:
    return label_variable("app", f"servedby_requests_total{{{CHOSEN}}}")


def dashboard(uid: str, title: str, variables: list[Json], rows: list[list[Json]]) -> Json:
    """The panels of a row share its width equally."""
    panels: list[Json] = []
    top = 0
    for row in rows:
        width, height = _GRID_WIDTH // len(row), _HEIGHTS[row[0]["type"]]
        for column, panel in enumerate(row):
            position = {"x": column * width, "y": top, "w": width, "h": height}
            panels.append({"id": len(panels) + 1, "gridPos": position} | panel)
        top += height
    source = {"name": "datasource", "type": "datasource", "query": "prometheus"}
    incidents = {
        "name": "Incidents",
        "datasource": _SOURCE,
        "enable": True,
        "iconColor": "red",
        "expr": stored("incidents_open", "host, model, kind", f'{CHOSEN}, severity!="info"'),
        "step": "60s",
        "titleFormat": "{{kind}}",
        "textFormat": "{{model}} at {{host}}",
    }
    siblings = {
        **dict.fromkeys(("title", "icon", "tooltip"), ""),
        "type": "dashboards",
        "tags": ["servedby"],
        "asDropdown": False,
        "targetBlank": False,
        "includeVars": True,
        "keepTime": True,
    }
    return {
        "uid": uid,
        "title": title,
        "tags": ["servedby"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-24h", "to": "now"},
        "templating": {"list": [source, *variables]},
        "annotations": {"list": [incidents]},
        "links": [siblings],
        "panels": panels,
    }


def render(board: Json) -> str:
    return json.dumps(board, indent=2) + "\n"


def _panel(kind: str, title: str, description: str, targets: list[Json]) -> Json:
    return {
        "type": kind,
        "title": title,
        "description": description,
        "datasource": _SOURCE,
        "targets": [{"refId": chr(ord("A") + i)} | target for i, target in enumerate(targets)],
    }

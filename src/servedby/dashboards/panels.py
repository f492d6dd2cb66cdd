"""The few Grafana building blocks that our dashboards use."""

import json
from collections.abc import Sequence
from typing import Any

type Json = dict[str, Any]

_SOURCE = {"type": "prometheus", "uid": "${datasource}"}
_GRID_WIDTH = 24
_HEIGHTS = {"stat": 4, "table": 7, "timeseries": 8}


def stat(title: str, description: str, query: str, *, unit: str = "short", bad: str = "") -> Json:
    """`bad` is the colour of a value above zero; without one the value is neutral."""
    steps = [{"color": "green", "value": None}, {"color": bad, "value": 1}]
    return _panel("stat", title, description, [{"expr": query, "instant": True}]) | {
        "options": {"colorMode": "background" if bad else "none", "graphMode": "none"},
        "fieldConfig": {
            "defaults": {"unit": unit}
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
        "fieldConfig": {"defaults": {"noValue": empty}, "overrides": []},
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
    return {
        "uid": uid,
        "title": title,
        "tags": ["servedby"],
        "schemaVersion": 39,
        "refresh": "30s",
        "time": {"from": "now-24h", "to": "now"},
        "templating": {"list": [source, *variables]},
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

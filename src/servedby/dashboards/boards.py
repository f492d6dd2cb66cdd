"""Every dashboard, by its file's name."""

from servedby.dashboards.health import health
from servedby.dashboards.overview import overview
from servedby.dashboards.target import target

BOARDS = {"overview": overview, "target": target, "health": health}

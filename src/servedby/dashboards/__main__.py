import sys
from pathlib import Path

from servedby.dashboards.overview import overview
from servedby.dashboards.panels import render

Path(sys.argv[1], "overview.json").write_text(render(overview()))

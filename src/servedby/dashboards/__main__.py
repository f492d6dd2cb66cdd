import sys
from pathlib import Path

from servedby.dashboards.boards import BOARDS
from servedby.dashboards.panels import render

for name, board in BOARDS.items():
    Path(sys.argv[1], f"{name}.json").write_text(render(board()))

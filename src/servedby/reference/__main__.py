"""Writes the reference pages into the folder that is given."""

import sys
from pathlib import Path

from servedby.reference.pages import pages

for name, text in pages().items():
    Path(sys.argv[1], name).write_text(text, encoding="utf-8")

"""The program that shows a notice on this machine's desktop."""

import html
import sys

from servedby.text.markup import printable

_APPLESCRIPT = "on run a\ndisplay notification (item 2 of a) with title (item 1 of a)\nend run"


def command(title: str, body: str) -> tuple[str, ...]:
    body = "\n".join(map(printable, body.split("\n")))
    if sys.platform == "darwin":
        return ("osascript", "-e", _APPLESCRIPT, title, body)
    return ("notify-send", "--", title, html.escape(body, quote=False).replace("\\", "\\\\"))

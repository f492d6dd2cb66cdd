"""Photographs every page of the panel into a folder, in both languages and at both widths.

More arguments choose among the pictures, by the start of their names. Chinese needs a font,
such as Debian's fonts-wqy-microhei.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

from tests.support import troubles
from tests.support.browser import chromium, opened
from tests.support.product import Installation
from tests.support.upstream import Upstream

_WIDE, _PHONE = ({"viewport": {"width": width, "height": 760}} for width in (1160, 375))
LOOKS = {
    "light": _WIDE,
    "dark-zh": _WIDE | {"color_scheme": "dark", "locale": "zh-CN"},
    "phone": _PHONE,
    "phone-zh": _PHONE | {"locale": "zh-CN"},
}


def paths_of(proxy):
    targets = {each["model"]: each for each in proxy.api("overview").json()["targets"]}
    conversations = proxy.api(f"conversations?q={troubles.SUBSTITUTE}").json()["conversations"]
    downgraded = next(each for each in conversations if each["verdict"] == "downgraded")
    rounds = targets[troubles.SWAPPED]["probes"] | targets[troubles.BANKED]["probes"]
    return {
        "overview": "",
        **{f"target-{model}": f"targets/{each['id']}" for model, each in targets.items()},
        **{f"round-{probe}": f"rounds/{each['id']}" for probe, each in rounds.items()},
        "conversations": "conversations",
        "conversation": f"conversations/{downgraded['id']}",
        "compare": "compare",
        "compare-slower": f"compare?target={targets[troubles.SLOWER]['id']}",
        "settings": "settings",
    }


def photograph(proxy, folder, wanted):
    paths = {name: path for name, path in paths_of(proxy).items() if name.startswith(wanted)}
    with chromium() as browser:
        for look, options in LOOKS.items():
            with opened(browser, proxy.admin_url, **options) as page:
                for name, path in paths.items():
                    page.goto(f"{proxy.admin_url}/#/{path}")
                    page.reload()
                    page.locator("main:not(.stale) h1").wait_for()
                    page.screenshot(path=folder / f"{name}-{look}.png", full_page=True)
                if "mishaps".startswith(wanted):
                    _have_mishaps(page, proxy)
                    page.screenshot(path=folder / f"mishaps-{look}.png")


def _have_mishaps(page, proxy):
    """A probe is refused, and then the server falls silent."""
    page.goto(f"{proxy.admin_url}/#/overview")
    page.locator("article button").first.click()
    page.locator("#notice .card").wait_for()
    page.route("**/api/**", lambda route: route.abort())
    page.locator(".banner .card").wait_for()


def main(folder, *wanted):
    with (
        tempfile.TemporaryDirectory() as home,
        closing(Installation(Path(home))) as installation,
        closing(Upstream()) as upstream,
    ):
        troubles.make_all(installation, upstream)
        photograph(installation.serve("--probe"), folder, wanted or "")
        report = installation.invoke("report", "--format", "html").stdout
        (folder / "report.html").write_text(report)


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])

"""servedby as a script for a stock mitmproxy:

    mitmdump -s addons/servedby_addon.py

servedby must be installed in the same Python environment. It takes its settings from
SERVEDBY_CONFIG and SERVEDBY_DATA_DIR; see docs/setup.md.
"""

from servedby.proxy.plugin import Plugin

addons = [Plugin()]

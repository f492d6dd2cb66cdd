import json
import re
import subprocess

from servedby.dashboards.overview import overview
from tests.support import needs
from tests.support.monitoring import Prometheus
from tests.support.product import BIN
from tests.support.waiting import eventually, fetch, free_port


def test_the_demo_catches_its_swap_and_leaves_nothing_behind(installation):
    del installation.env["SERVEDBY_DATA_DIR"]

    result = installation.run("demo", "--once")

    assert (result.returncode, result.stderr) == (0, "")
    assert "FAKE provider" in result.stdout
    assert "Caught: fingerprint_changed" in result.stdout
    assert list(installation.folder.iterdir()) == []


def test_prometheus_fed_by_the_demo_answers_every_dashboard_query(installation):
    admin_port = free_port()
    installation.configure({"admin": admin_port})
    prometheus = Prometheus(installation, admin_port)
    installation.spawn([BIN / "servedby", "demo"], stdout=subprocess.DEVNULL)
    alert = ("ServedbyFingerprintChanged", "critical")
    eventually(lambda: alert in prometheus.alerts_ever_fired(), 120)

    queries = [target["expr"] for panel in overview()["panels"] for target in panel["targets"]]
    for query in queries:
        query = re.sub(r"\$__\w+", "1m", re.sub(r"\$host|\$model", ".*", query))
        eventually(lambda query=query: prometheus.query(query))

    metrics = fetch(f"http://127.0.0.1:{admin_port}/metrics")
    lint = [needs.program("promtool"), "check", "metrics"]
    assert subprocess.run(lint, input=metrics, text=True).returncode == 0
    exported = set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))
    rules = (needs.ROOT / "grafana/alerts/servedby.rules.yml").read_text()
    used = re.findall(r"servedby_\w+", rules + json.dumps(queries))
    assert {name.removesuffix("_bucket") for name in used} <= exported
    documented = re.findall(r"`(servedby_\w+)`", (needs.ROOT / "docs/monitoring.md").read_text())
    assert set(documented) == exported

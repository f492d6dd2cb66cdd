import json
import os
import re
import signal
import subprocess
import time

import httpx2
import pytest

from servedby.dashboards.boards import BOARDS
from tests.support import needs
from tests.support.monitoring import Prometheus
from tests.support.product import BIN
from tests.support.waiting import eventually, fetch, free_port


@pytest.mark.slow
def test_the_demo_catches_its_swap_and_leaves_nothing_behind(installation):
    del installation.env["SERVEDBY_DATA_DIR"]

    result = installation.run("demo", "--once")

    assert (result.returncode, result.stderr) == (0, "")
    assert "FAKE provider" in result.stdout
    assert "Caught: fingerprint_changed" in result.stdout
    assert list(installation.folder.iterdir()) == []


@pytest.mark.slow
def test_the_demo_goes_on_after_a_step_that_takes_over_a_minute(installation):
    demo = installation.spawn(
        [BIN / "servedby", "demo", "--once"], stdout=subprocess.PIPE, text=True
    )
    next(line for line in demo.stdout if "Probes learn" in line)

    os.kill(demo.pid, signal.SIGSTOP)
    time.sleep(65)
    os.kill(demo.pid, signal.SIGCONT)

    assert "Caught: fingerprint_changed" in demo.stdout.read()
    assert demo.wait() == 0


@pytest.mark.slow
def test_prometheus_fed_by_the_demo_answers_every_dashboard_query(installation):
    admin_port = free_port()
    installation.configure({"admin": admin_port})
    prometheus = Prometheus(installation, admin_port)
    installation.spawn([BIN / "servedby", "demo"], stdout=subprocess.DEVNULL)
    alert = ("ServedbyFingerprintChanged", "critical")
    eventually(lambda: alert in prometheus.alerts_ever_fired(), 120)
    # The demo's app sends no scores, and one panel shows them.
    answers = installation.rows("log", "--limit", 200)
    scores = [{"name": "thumbs", "value": 1, "response_id": row["request_id"]} for row in answers]
    url = f"http://127.0.0.1:{admin_port}/api/scores"
    httpx2.post(url, json=scores, trust_env=False).raise_for_status()

    boards = json.dumps([board() for board in BOARDS.values()])
    queries = [json.loads(each) for each in re.findall(r'"expr": ("(?:[^"\\]|\\.)*")', boards)]
    queries += re.findall(r"label_values\((.*?), \w+\)", boards.replace('\\"', '"'))
    assert len(queries) > 50
    for query in queries:
        query = re.sub(r"\$__\w+", "1m", re.sub(r"\$host|\$model|\$app|\$instance", ".*", query))
        eventually(lambda query=query: prometheus.query(f"count_over_time(({query})[5m:1s])"))

    metrics = fetch(f"http://127.0.0.1:{admin_port}/metrics")
    lint = [needs.program("promtool"), "check", "metrics"]
    assert subprocess.run(lint, input=metrics, text=True).returncode == 0
    exported = set(re.findall(r"^# TYPE (\w+)", metrics, re.MULTILINE))
    rules = (needs.ROOT / "grafana/alerts/servedby.rules.yml").read_text()
    used = re.findall(r"servedby_\w+", rules + json.dumps(queries))
    assert {name.removesuffix("_bucket") for name in used} <= exported
    reference = (needs.ROOT / "docs/reference/metrics.md").read_text()
    documented = re.findall(r"`(servedby_\w+)`", reference)
    assert set(documented) == exported

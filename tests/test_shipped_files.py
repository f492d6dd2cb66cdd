"""What operators read and edit stays true to the code."""

import json
import re
import subprocess

import pytest
from ruamel.yaml import YAML

from servedby.config import Config
from servedby.config.documents import read_document
from servedby.dashboards.boards import BOARDS
from servedby.dashboards.panels import render
from servedby.reference.pages import pages
from tests.support import needs
from tests.support.needs import ROOT


def test_the_committed_dashboards_are_the_generated_ones():
    committed = {path.stem: path.read_text() for path in (ROOT / "grafana/dashboards").iterdir()}

    assert committed == {name: render(board()) for name, board in BOARDS.items()}


@pytest.mark.parametrize("misspelt", [False, True])
def test_dashboards_fit_grafanas_schema(tmp_path, misspelt):
    modules = needs.real_part("grafana/node_modules")
    (tmp_path / "node_modules").symlink_to(modules)
    boards = json.dumps([board() for board in BOARDS.values()])
    boards = boards.replace("gridPos", "gridPoss") if misspelt else boards
    (tmp_path / "boards.ts").write_text(
        (ROOT / "tests/support/dashboard_types.ts").read_text()
        + f"const boards: Board[] = {boards};"
    )
    flags = ["--strict", "--skipLibCheck", "--noEmit", "--module", "nodenext", "boards.ts"]
    result = subprocess.run(
        [modules / ".bin/tsc", *flags], cwd=tmp_path, capture_output=True, text=True
    )

    assert ("gridPoss" in result.stdout, result.returncode != 0) == (misspelt, misspelt), (
        result.stdout
    )


def test_the_compose_file_mounts_files_that_exist_and_parse():
    services = YAML().load(ROOT / "proxy/compose.yaml")["services"].values()
    mounts = [each.partition(":")[0] for service in services for each in service["volumes"]]
    check = [
        needs.program("promtool"),
        "check",
        "config",
        "--syntax-only",
        "prometheus.compose.yml",
    ]

    assert [m for m in mounts if m.startswith(".") and not (ROOT / "proxy" / m).exists()] == []
    assert subprocess.run(check, cwd=ROOT / "proxy").returncode == 0


def test_alert_rules_pass_their_promtool_tests():
    command = [needs.program("promtool"), "test", "rules", "servedby.tests.yml"]

    assert subprocess.run(command, cwd=ROOT / "grafana/alerts").returncode == 0


def test_every_alert_has_a_firing_test_a_quiet_test_and_a_runbook_entry():
    rules, tests = (
        YAML().load(ROOT / f"grafana/alerts/servedby.{name}.yml") for name in ("rules", "tests")
    )
    alerts = {rule.get("alert") for group in rules["groups"] for rule in group["rules"]} - {None}
    cases = [case for test in tests["tests"] for case in test["alert_rule_test"]]

    assert {case["alertname"] for case in cases if case["exp_alerts"]} == alerts
    assert {case["alertname"] for case in cases if not case["exp_alerts"]} == alerts
    assert set(re.findall(r"## (Servedby\w+)", (ROOT / "docs/runbook.md").read_text())) == alerts


def test_the_example_config_shows_the_defaults():
    assert read_document(ROOT / "proxy/servedby.example.yaml", Config, if_empty={}) == Config()


def test_the_committed_references_are_the_generated_ones():
    committed = {path.name: path.read_text() for path in (ROOT / "docs/reference").iterdir()}

    assert committed == pages(), "run `make generated`"


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(path):
        titles = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    def is_broken(page, link):
        name, _, anchor = link.partition("#")
        path = page.parent / name if name else page
        return not path.exists() or (anchor and anchor not in anchors(path))

    assert [
        (page.name, link)
        for page in [*ROOT.glob("README*.md"), *ROOT.glob("docs/**/*.md")]
        for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", page.read_text())
        if is_broken(page, link)
    ] == []


def test_the_panel_has_every_word_in_both_languages():
    def words(language):
        text = (ROOT / f"src/servedby/admin/panel/words_{language}.js").read_text()
        entries = re.findall(r'^  "?([\w.]+)"?: (".*),$', text, re.MULTILINE)
        return {key: sorted(re.findall(r"\{\w+\}", value)) for key, value in entries}

    assert words("zh") == words("en")


def test_no_file_holds_what_a_merge_left_undecided():
    """No linter reads the panel's scripts, and the browser's tests are skipped without one."""
    folders = [ROOT / "src", ROOT / "docs"]
    paths = [path for each in folders for path in each.rglob("*.*") if path.is_file()]

    assert [path for path in paths if re.search(rb"(?m)^(<{7}|>{7}) ", path.read_bytes())] == []

"""The evidence report, and the log's other formats."""

import csv
import itertools
import json
import re
import subprocess
import time

import pytest

from servedby.config import Config
from servedby.core.exchange import Target
from servedby.reports.evidence import file_name
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.models import Endpoint
from tests.support.probing import Prober
from tests.support.product import BIN

PRICES = {"gpt-4o": {"input": 10, "output": 30}, "gpt-4o-mini": {"input": 1, "output": 3}}
USAGE = {"prompt_tokens": 100, "completion_tokens": 1000}
HOSTILE = "<script>alert(1)</script>|[x](https://evil.example)"


@pytest.fixture
def feed(installation, store):
    installation.configure({"prices": PRICES})
    ingest = Ingest(store, wire.HASHER, Config())

    def feed(served, count=1, asked="gpt-4o", prefix="req", usage=USAGE, ago_s=0, **more):
        request = wire.chat_request(asked, "a private prompt")
        answers = (wire.chat_answer(served, id=f"{prefix}_{n}", usage=usage) for n in range(count))
        ingest([wire.capture(request, each, time=time.time() - ago_s, **more) for each in answers])

    return feed


def test_a_report_has_what_a_ticket_needs_and_no_more(installation, feed, tmp_path):
    feed("gpt-4o", 3, prefix="honest")
    feed("gpt-4o-mini", 100)
    feed("gpt-4o", url="https://other.example/v1/chat/completions")

    for name in ("report.html", "report.md"):
        flags = ["--host", "api.openai.com", "--output", tmp_path / name]
        assert installation.invoke("report", *flags).exit_code == 0
        text = (tmp_path / name).read_text().replace("\\", "")

        for needed in ("req_0", "req_99", "in 100 of 100 answers", "2.79", "does not prove"):
            assert needed in text
        for private in (wire.KEY, "private prompt", "honest_", "other.example"):
            assert private not in text
        assert not re.search(r"src=|href=|https?://", text)


def test_a_swap_that_only_probes_saw_makes_a_ticket(installation, plain_upstream):
    endpoint, serial = Endpoint(), itertools.count()
    plain_upstream.answer = lambda seen: (
        endpoint(seen) | {"id": f"{endpoint.weights}_{next(serial)}"}
    )
    prober = Prober(installation, plain_upstream.url, "gpt-6-astra", wire.KEY)
    prober.outcomes("logprobs", 6)
    endpoint.weights = "cheaper"
    prober.outcomes("logprobs", 1)
    assert prober.incidents() == [("fingerprint_changed", "warning", "open")]

    text = installation.invoke("report", "--format", "markdown").stdout.replace("\\", "")

    assert re.search(r"Before: .* gpt-6-astra_\d+ .*\n.*In the incident: .* cheaper_\d+", text)
    assert "please look up these requests, and say which model" in text


def test_two_tests_that_agree_are_not_called_unconfirmed(installation, plain_upstream):
    plain_upstream.answer = endpoint = Endpoint()
    prober = Prober(installation, plain_upstream.url, "gpt-6-astra", wire.KEY)
    for _ in range(6):
        prober.rounds("logprobs", "tokens")
    endpoint.weights, endpoint.bytes_per_token = "cheaper", 2
    prober.rounds("logprobs", "tokens")
    assert prober.incidents() == [("fingerprint_changed", "critical", "open")]

    text = installation.invoke("report", "--format", "markdown").stdout

    assert text.count("A separate test agrees") == 2
    assert "yet to be confirmed" not in text


def test_hide_titles_keeps_the_account_out_of_a_report(installation, feed):
    feed("gpt-4o-mini")
    [account] = [row["account"] for row in installation.rows("status")]
    assert account in installation.invoke("report", "--format", "html").stdout

    installation.configure({"hide_titles": True})

    assert account not in installation.invoke("report", "--format", "html").stdout


def test_a_reports_file_is_named_for_its_target_and_time():
    target = Target("relay.example:8443", 'a/b"\r\n模型 c', "account")

    assert file_name(target, 0) == "servedby-a-b-c-relay.example-8443-19700101T000000.html"


def test_surplus_tokens_are_priced_and_an_unknown_price_stays_unknown(installation, feed):
    feed("gpt-4o", 10, usage={"prompt_tokens": 10_020, "completion_tokens": 1})
    feed("glm-9000", key="sk-another-0123456789")

    found = [each for row in installation.rows("report") for each in row["overcharges"]]

    assert sorted((each["exchanges"], each["usd"]) for each in found) == [
        (1, None),
        (10, pytest.approx(1.0, rel=0.01)),
    ]


def test_only_the_period_asked_for_is_priced(installation, feed):
    inflated = {"prompt_tokens": 10_020, "completion_tokens": 1}
    feed("gpt-4o", 10, usage=inflated, ago_s=7200)
    feed("gpt-4o", 3, usage=inflated)

    [row] = installation.rows("report", "--since", "1h", "--host", "https://API.openai.com/v1/")

    assert [each["exchanges"] for each in row["overcharges"]] == [3]
    assert "before this period" in installation.invoke("report", "--since", "1h").stdout


def test_upstream_text_stays_text_in_reports(installation, feed):
    feed(f"gpt-4o-mini {HOSTILE}", asked=f"gpt-4o {HOSTILE}", prefix=HOSTILE)

    html, markdown = (
        installation.invoke("report", "--format", f).stdout for f in ("html", "markdown")
    )

    assert "&lt;script&gt;" in html
    assert "<script>" not in html + markdown
    assert "\\|\\[x\\]" in markdown
    assert HOSTILE in installation.invoke("report").stdout


def test_csv_cells_stay_text_in_a_spreadsheet(installation, feed):
    names = ['=HYPERLINK("x")', "+1", "@SUM(A1)", "-2", "123e4567", "3.5", "a,b", "模型"]
    for name in names:
        feed(name)

    rows = list(csv.DictReader(installation.invoke("log", "--csv").stdout.splitlines()))

    assert [row["served_model"] for row in rows] == [f"'{n}" for n in names[:6]] + names[6:]
    assert rows[0]["output_tokens"] == "1000"
    assert list(rows[0]) == list(installation.rows("log")[0])


def test_log_filters_and_follows(installation, feed):
    feed("gpt-4o-mini", prefix="old")
    feed("gpt-5", asked="gpt-5")
    assert len(installation.rows("log", "--model", "gpt-5", "--outcome", "ok")) == 1
    assert installation.rows("log", "--host", "other.example") == []

    command = [BIN / "servedby", "log", "--follow", "--json", "--identity", "downgraded"]
    following = installation.spawn(command, stdout=subprocess.PIPE)
    assert json.loads(following.stdout.readline())["request_id"] == "old_0"
    feed("gpt-4o")
    feed("gpt-4o-mini", prefix="new")

    assert json.loads(following.stdout.readline())["request_id"] == "new_0"

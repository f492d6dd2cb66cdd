"""`POST /api/scores`, on a running proxy."""

import json
import subprocess
import time

import httpx2
import pytest

from servedby.config import Config
from servedby.worker.ingest import Ingest
from tests.support import wire
from tests.support.monitoring import Prometheus
from tests.support.waiting import eventually

LOGIN = {"Authorization": "Bearer sesame-sesame-sesame"}
ONE = {"name": "thumbs", "value": True, "response_id": "chatcmpl-0"}
TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"
REFUSED = [
    (b"thumbs=1", 400, "Send JSON such as"),
    (ONE | {"value": float("nan")}, 400, "NaN is not a score"),
    (ONE | {"value": 10**400}, 400, "Give a value"),
    (ONE | {"value": "1"}, 400, "without quotes"),
    (ONE | {"name": "x" * 65}, 400, "Give a name"),
    (ONE | {"response_id": "a\x00"}, 400, "response_id must be"),
    ([ONE, {"name": "a", "value": 1}], 400, "Score 2 of the list is wrong"),
    ({"name": "a", "value": 1}, 400, "response_id or trace_id"),
    ({"name": "a", "value": 1, "trace_id": "0" * 32}, 400, "32 hexadecimal"),
    ([ONE | {"name": f"n{n}"} for n in range(51)], 400, "more than 50 names"),
    ([ONE] * 1001, 413, "at most 1,000"),
    (ONE | {"comment": "x" * 2**20}, 413, "1 MB"),
]


def test_what_is_taken_and_what_is_refused(installation):
    installation.configure({"admin_token": "sesame-sesame-sesame"})
    proxy = installation.serve()
    url = f"{proxy.admin_url}/api/scores"

    def post(body, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body)
        return httpx2.post(url, content=content, headers=headers, trust_env=False)

    assert post(ONE).status_code == 401
    assert post(ONE, **LOGIN, Origin="https://elsewhere.example").status_code == 403
    for body, status, words in REFUSED:
        response = post(body, **LOGIN)
        assert (response.status_code, words in response.json()["message"]) == (status, True), words

    curl = ["curl", "-sS", "--noproxy", "*", "-H", f"Authorization: {LOGIN['Authorization']}", url]
    sent = subprocess.check_output([*curl, "-d", json.dumps(ONE | {"comment": "my secret"})])
    assert json.loads(sent) == {"accepted": 1, "repeated": 0, "waiting": 1}
    spellings = (TRACE, TRACE.upper(), f"00-{TRACE}-00f067aa0ba902b7-01")
    traced = [{"name": "解决", "value": 0.5, "trace_id": each} for each in spellings]
    assert post([ONE, *traced], **LOGIN).json() == {"accepted": 1, "repeated": 3, "waiting": 4}
    assert post([], **LOGIN).json()["accepted"] == 0
    assert b"my secret" not in installation.stored_bytes()


@pytest.mark.slow
def test_a_fall_reaches_the_user(installation, store):
    proxy = installation.serve()
    prometheus = Prometheus(installation, proxy.admin_port)
    batch = [ONE | {"response_id": f"id-{n}", "value": n < 90} for n in range(120)]
    assert proxy.api("scores", batch).json()["waiting"] == 120

    answers = [wire.capture(response=wire.chat_answer(id=f"id-{n}")) for n in range(120)]
    for n, each in enumerate(answers):
        each.time = time.time() - 200 + n
    Ingest(store, wire.HASHER, Config())(answers)

    eventually(lambda: proxy.metric("servedby_scores_total", outcome="matched") == 120)
    assert proxy.metric("servedby_incidents_open", kind="score_drop", cause="unknown") == 1
    assert proxy.metric("servedby_score_mean", period="baseline") == 1
    assert eventually(prometheus.alerts_ever_fired) == {("ServedbyScoreDrop", "warning")}
    [target] = installation.rows("status")
    assert (target["verdict"], target["scores"][0]["state"]) == ("match", "worse")
    assert proxy.api(f"targets/{target['id']}").json()["scores"] == target["scores"]
    for command in ("status", "incidents", "explain 1", "report --format markdown"):
        shown = " ".join(installation.invoke(*command.split()).stdout.split())
        assert "has got worse" in shown, command

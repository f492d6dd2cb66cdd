"""What ends a halt, and what each conversation is told, through the real proxy."""

import json
import random

import pytest

from tests.support import wire
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.waiting import eventually

MODEL, CHEAP = "gpt-6-astra", "gpt-5.6-luna"


class App:
    def __init__(self, installation, proxy, upstream):
        self._installation, self._proxy, self._upstream = installation, proxy, upstream
        self._names = {}

    def say(self, session, model=MODEL):
        """Return the status, once the exchange is stored."""
        count = len(self._installation.rows("log"))
        with self._proxy.client() as client:
            answer = client.post(
                f"{self._upstream.url}/v1/chat/completions",
                json=wire.chat_request(model, max_tokens=50),
                headers={"session-id": session},
            )
        self._names[session] = self._installation.logged(count + 1)[-1]["conversation"]
        return answer.status_code

    def verdict(self, session):
        listed = self._proxy.api("conversations").json()["conversations"]
        [row] = (each for each in listed if each["id"] == self._names[session])
        assert self._proxy.api(f"conversations/{row['id']}").json()["verdict"] == row["verdict"]
        return row["verdict"]

    def probe(self, *flags):
        return json.loads(self._installation.invoke("probe", "now", *flags, "--json").stdout)[
            "outcome"
        ]

    def fork(self, session):
        return self.probe("--conversation", self._names[session])


@pytest.fixture
def start(installation, watching, upstream):
    def start(answer, **config):
        installation.configure(config)
        upstream.answer = answer
        return App(installation, installation.serve(*watching), upstream)

    return start


def in_session(session, **cheat):
    honest, cheating = Endpoint(), Endpoint(**cheat)

    def answer(seen):
        is_hit = seen.headers.get("session-id") == session and seen.json["model"] == MODEL
        return (cheating if is_hit else honest)(seen)

    return answer


def test_healthy_probes_do_not_lift_a_halt_that_only_the_app_met(installation, upstream, start):
    probes = only_probes(tokens={"every": "100ms"})
    app = start(in_session("bad", claims=CHEAP), halt_on_mismatch=True, probes=probes)
    assert app.say("innocent") == 200
    eventually(lambda: app.say("bad") == 400)

    # Nor does one probe that strays.
    answer, strays, calls = upstream.answer, [Endpoint(claims=CHEAP)], len(upstream.seen)
    upstream.answer = lambda seen: (strays.pop() if strays else answer)(seen)
    eventually(lambda: len(upstream.seen) > calls + 120)

    assert [app.say("bad"), app.say("innocent"), app.say("new")] == [400] * 3
    assert [row["state"] for row in installation.rows("actions")] == ["active"]
    assert [app.verdict(each) for each in ("bad", "innocent", "new")] == [
        *("downgraded", "halted", "halted")
    ]


@pytest.mark.slow
def test_other_requests_neither_lift_a_conversations_halt_nor_turn_it_green(
    installation, upstream, start
):
    app = start(in_session("bad", claims=CHEAP), actions=[{"do": "halt", "scope": "conversation"}])
    eventually(lambda: app.say("bad") == 400)

    assert {app.say("good") for _ in range(60)} == {200}
    assert {app.say("bad", "gpt-4o") for _ in range(31)} == {200}
    upstream.answer = in_session("lucky", claims="gpt-7-ultra")
    assert {app.say("lucky") for _ in range(12)} == {200}

    assert (app.verdict("bad"), app.verdict("good")) == ("downgraded", "match")
    assert app.say("bad") == 400
    assert [row["state"] for row in installation.rows("incidents")] == ["open"]


@pytest.mark.slow
def test_an_old_fork_hides_no_confirmed_swap(start):
    endpoint = Endpoint(rng=random.Random(4))
    app = start(endpoint, probes=only_probes())
    app.say("a")
    assert [app.fork("a") for _ in range(4)][-1] == "match"
    assert [app.probe("--only", "logprobs") for _ in range(6)][-1] == "match"

    endpoint.weights = CHEAP
    assert [app.probe("--only", "logprobs") for _ in range(2)][-1] == "changed"

    assert app.verdict("a") == "changed"


@pytest.mark.slow
def test_probing_a_suspect_conversation_does_not_make_it_the_baseline(installation, start):
    app = start(in_session("bad", weights=CHEAP), probes=only_probes(), halt_on_mismatch=True)
    app.say("good")
    app.say("bad")

    assert [app.fork("bad") for _ in range(4)] == ["suspicious", *["changed"] * 3]
    assert installation.rows("baseline", "list") == []

    assert [app.fork("good") for _ in range(4)] == [*["learning"] * 3, "match"]
    eventually(lambda: app.say("bad") == 400)
    assert (app.say("good"), app.verdict("good"), app.verdict("bad")) == (200, "match", "changed")

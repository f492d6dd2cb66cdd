"""Accepting a change, with two accounts on one model."""

import json
import random

import pytest

from tests.support import wire
from tests.support.chats import Chatter, Clock
from tests.support.models import Endpoint
from tests.support.product import only_probes
from tests.support.traffic import Pipeline

MODEL = "gpt-6-astra"


class Accounts:
    """Two configured keys at one relay, each answered by an endpoint of its own."""

    def __init__(self, installation, upstream, monkeypatch):
        self._installation, self.endpoints = installation, {"A": Endpoint(), "B": Endpoint()}
        upstream.answer = lambda seen: self.endpoints[seen.headers["authorization"][-1]](seen)
        for name in self.endpoints:
            monkeypatch.setenv(name, f"sk-0123456789-{name}")
        targets = [{"base_url": upstream.url, "model": MODEL, "api_key_env": n} for n in "AB"]
        installation.configure({"probes": only_probes(), "targets": targets})
        self.probe(3)
        by_id = sorted(installation.rows("status"), key=lambda row: row["id"])
        self.names = dict(zip("AB", (row["account"] for row in by_id), strict=True))

    def probe(self, times=1):
        for _ in range(times):
            result = self._installation.invoke("probe", "now", "--only", "logprobs", "--json")
        return [json.loads(line) for line in result.stdout.splitlines()]

    def verdicts(self):
        by_account = {row["account"]: row["verdict"] for row in self._installation.rows("status")}
        return [by_account[name] for name in self.names.values()]


@pytest.fixture
def accounts(installation, plain_upstream, monkeypatch):
    return Accounts(installation, plain_upstream, monkeypatch)


def test_another_accounts_change_is_neither_closed_nor_learnt(installation, accounts):
    accounts.endpoints |= {"A": Endpoint("the new release"), "B": Endpoint("cheap")}
    accounts.probe(2)
    assert accounts.verdicts() == ["changed", "changed"]

    shown = installation.invoke(
        "baseline", "accept", MODEL, "--account", accounts.names["A"]
    ).stdout
    assert f"Still open, on account {accounts.names['B']}" in shown
    assert "kept out of the baseline" in accounts.probe()[1]["problem"]
    accounts.probe(8)
    assert accounts.verdicts() == ["match", "changed"]

    accounts.endpoints["B"] = Endpoint("the new release")
    accounts.probe(3)
    assert accounts.verdicts() == ["match", "match"]


def test_with_no_account_given_a_downgrade_is_left_as_it_is(installation, accounts):
    accounts.endpoints |= {
        "A": Endpoint("the new release"),
        "B": Endpoint("x", claims="gpt-6-luna"),
    }
    accounts.probe(2)

    installation.invoke("baseline", "accept", MODEL)
    assert accounts.verdicts() == ["match", "downgraded"]
    accounts.probe(7)
    assert [each["outcome"] for each in accounts.probe()] == ["match", "downgraded"]

    installation.invoke("baseline", "accept", MODEL, "--account", accounts.names["B"])
    [row] = (r for r in installation.rows("status") if r["account"] == accounts.names["B"])
    assert row["detail"] == "its last answer named another model, and that incident is closed"
    assert installation.invoke("baseline", "accept", MODEL, "--account", "x").exit_code == 2


def test_a_change_on_every_account_is_accepted_at_once(installation, accounts):
    accounts.endpoints |= dict.fromkeys("AB", Endpoint("the new release"))
    accounts.probe(2)

    assert "Incidents resolved: 2" in installation.invoke("baseline", "accept", MODEL).stdout


@pytest.mark.parametrize(("other", "resolved"), [("gpt-7-ultra", 2), ("gpt-6-luna", 0)])
def test_named_substitutes_are_accepted_at_once_only_if_they_are_one(
    installation, accounts, other, resolved
):
    accounts.endpoints |= {"A": Endpoint(claims="gpt-7-ultra"), "B": Endpoint(claims=other)}
    accounts.probe()

    assert f"resolved: {resolved}." in installation.invoke("baseline", "accept", MODEL).stdout


def test_two_different_changes_do_not_both_become_the_normal(installation, accounts):
    accounts.endpoints |= {"A": Endpoint("the new release"), "B": Endpoint("cheap")}
    accounts.probe(2)

    installation.invoke("baseline", "accept", MODEL)
    accounts.probe(8)

    assert accounts.verdicts() == ["match", "changed"]


def test_a_fault_that_cannot_recur_is_closed_once_there_is_nothing_else(installation, store):
    answer = wire.chat_answer() | {"service_tier": "flex"}
    (pipeline := Pipeline(store)).feed(
        wire.capture(wire.chat_request(service_tier="priority"), answer)
    )

    installation.invoke("baseline", "accept", "gpt-4o")

    assert pipeline.kinds() == [("tier_changed", "upstream", "resolved")]


def test_an_old_round_keeps_the_baseline_that_judged_it(installation, accounts):
    accounts.endpoints |= dict.fromkeys("AB", Endpoint("the new release"))
    old = accounts.probe(2)[0]["id"]
    [before] = installation.rows("explain", old)

    installation.invoke("baseline", "accept", MODEL)
    new = accounts.probe(6)[0]["id"]

    assert installation.rows("explain", old) == [before]
    [now] = installation.rows("explain", new)
    assert now["turns"][0]["baseline"].keys().isdisjoint(before["turns"][0]["baseline"])
    assert len(installation.rows("baseline", "list")) == 1


def test_a_fault_stays_open_and_still_ends_by_itself(installation, store):
    pipeline, users = Pipeline(store), Chatter()

    def tiered(served):
        request, answer = wire.chat_request(service_tier="priority"), wire.chat_answer()
        return wire.capture(request, answer | {"service_tier": served}, time=users.clock())

    pipeline.feed(*users.captures(200), tiered("flex"))
    users.sentences = 3
    pipeline.feed(*users.captures(80))

    installation.invoke("baseline", "accept", "gpt-4o")
    assert [state for *_, state in pipeline.kinds()] == ["open", "resolved"]
    pipeline.feed(*(tiered("priority") for _ in range(60)))
    assert pipeline.kinds()[0] == ("tier_changed", "upstream", "resolved")


@pytest.mark.parametrize(("sentences", "state"), [(3, "resolved"), (16, "open")])
def test_another_accounts_drift_is_held_against_the_new_normal(
    installation, store, sentences, state
):
    pipeline, clock = Pipeline(store), Clock()
    one, other = Chatter(clock=clock), Chatter(random.Random(2), clock, key="sk-other-0123456789")
    [first, *_] = pipeline.feed(*one.captures(200))
    one.sentences, other.sentences = 3, sentences
    pipeline.feed(*one.captures(80), *other.captures(120))
    assert [each.state for each in pipeline.incidents()] == ["open", "open"]

    installation.invoke("baseline", "accept", "gpt-4o", "--account", first.target.account)
    for _ in range(8):
        pipeline.feed(*other.captures(50), *one.captures(50))

    assert [each.state for each in pipeline.incidents()] == ["resolved", state]


def test_closing_accepts_nothing_and_a_graver_incident_needs_a_new_ack(installation, accounts):
    def incidents():
        return [
            (r["state"], r["severity"], r["acknowledged"]) for r in installation.rows("incidents")
        ]

    accounts.endpoints["B"] = Endpoint("cheap")
    accounts.probe()
    installation.invoke("ack", "1")
    assert incidents() == [("open", "warning", True)]
    accounts.probe()
    assert incidents() == [("open", "critical", False)]

    installation.invoke("close", "1")
    assert accounts.verdicts() == ["match", "suspicious"]
    accounts.probe(2)
    assert incidents() == [("resolved", "critical", False), ("open", "critical", False)]

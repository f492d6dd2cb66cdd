"""Every subject's queries, on both databases."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

from servedby.config.probes import Budget
from servedby.config.schema import Retention
from servedby.core.exchange import Target
from servedby.core.times import DAY_S
from servedby.store import baselines, exchanges, leases, retention, spend, targets
from servedby.store.spend import Spend
from servedby.upstream.budget import BudgetSpentError, DailyWallet
from tests.support import wire
from tests.support.canaries import Daily
from tests.support.chats import Chatter
from tests.support.traffic import Pipeline

TARGET = Target("h", "m", "a")
QUESTIONS = [{"id": n, "prompt": f"Say {n}", "expected": "right"} for n in range(8)]


def test_traffic_drifts_is_captured_shown_and_accepted(installation, store):
    pipeline, users = Pipeline(store, capture={"enabled": True, "max_mb": 0.02}), Chatter()
    pipeline.feed(*users.captures(200), *replace(users, sentences=2).captures(40))
    pipeline.feed(wire.capture(wire.chat_request("nul\0 and \ud800")))

    assert len(installation.rows("log")) == 241
    assert 5 < len(installation.rows("capture", "list", "--limit", 999)) < 100
    assert installation.rows("status")[0]["drift"]["output_score"] >= 1
    assert installation.rows("explain", 1)[0]["kind"] == "output_drift"
    installation.invoke("baseline", "accept", "gpt-4o")
    assert installation.rows("incidents")[0]["state"] == "resolved"


def test_canary_rounds_are_judged_and_reported(installation, store, tmp_path):
    daily = Daily(store, tmp_path / "suite.json", QUESTIONS)
    outcomes = [
        daily.round(lambda _, text=text: text).outcome for text in ["right"] * 6 + ["\0"] * 2
    ]

    assert (outcomes[5], outcomes[-1]) == ("match", "suspicious")
    assert [row["score"] for row in installation.canary_rounds()] == [1] * 6 + [0] * 2
    assert installation.rows("baseline", "list")[0]["rounds"] == 5


def test_racing_writers_never_overspend(store):
    with store.write() as db:
        wallet = DailyWallet(store, Budget(target_tokens=1000), targets.ensure(db, TARGET, 0))

    def reserve(_):
        with suppress(BudgetSpentError):
            return wallet.reserve(Spend(70, 0.001))

    with ThreadPoolExecutor(8) as pool:
        granted = list(filter(None, pool.map(reserve, range(40))))

    with store.read() as db:
        assert (len(granted), repr(spend.total(db, enrolling=False).tokens)) == (14, "980")


def test_a_lease_has_one_holder_until_it_lapses_or_is_given_up(store):
    with store.write() as db:
        assert leases.renew(db, "a", [TARGET], 0) == {TARGET}
        assert leases.renew(db, "b", [TARGET], 9) == set()
        assert leases.renew(db, "b", [TARGET], 11) == {TARGET}
        assert leases.renew(db, "a", [TARGET], 12) == set()
        leases.renew(db, "b", [], 13)
        assert leases.renew(db, "a", [TARGET], 13) == {TARGET}


def test_retention_bounds_the_store_and_keeps_baselines(installation, store, tmp_path):
    pipeline, daily = Pipeline(store), Daily(store, tmp_path / "suite.json", QUESTIONS)
    users, settings = Chatter(), Retention(max_exchanges=50)
    pipeline.feed(wire.capture(wire.chat_request("typo")), *users.captures(200))
    for _ in range(7):
        daily.round(lambda _: "right")

    def tidy(days):
        with store.write() as db:
            retention.drop_some_exchanges(db, settings, time.time() + days * DAY_S)
            retention.drop_history(db, settings, time.time() + days * DAY_S)
            return len(list(exchanges.listed(db))), [
                each.target.model for each in targets.listed(db)
            ]

    assert tidy(0)[0] == 50
    assert tidy(400) == (0, ["gpt-4o"])
    assert len(installation.canary_rounds()) == 5
    with store.read() as db:
        assert len(baselines.listed(db)) == 1
    assert daily.round(lambda _: "right").figures["similarity"] > 0.99
    pipeline.feed(*replace(users, sentences=2).captures(40))
    assert pipeline.kinds() == [("output_drift", "upstream", "open")]

"""Finding conversations and comparing periods, on both databases."""

from dataclasses import replace

import pytest

from servedby.admin import conversation_view, parameters, period_view
from servedby.core.rounds import Round
from servedby.core.times import DAY_S
from servedby.core.words import ProbeOutcome
from servedby.store import periods, rounds
from servedby.store.periods import Period
from tests.support import wire
from tests.support.history import Agent
from tests.support.traffic import START, Pipeline

BEFORE, AFTER = Period(START, START + 7 * DAY_S), Period(START + 7 * DAY_S, START + 8 * DAY_S)


def pages(store, *, limit=30, covers_names=True, **query):
    search = parameters.search({"since": "0"} | query, AFTER.until, covers_names=covers_names)
    before, listed = None, []
    with store.read() as db:
        while not listed or before is not None:
            page = conversation_view.listing(db, search, before, limit, AFTER.until)
            listed.append(page["conversations"])
            before = page["before"]
    return listed


def found(store, **query):
    return [each["id"] for page in pages(store, **query) for each in page]


def compared(store, before=BEFORE, after=AFTER):
    with store.read() as db:
        return period_view.compared(db, None, before, after)


def test_a_search_reaches_the_oldest_a_few_exchanges_at_a_time(store, monkeypatch):
    monkeypatch.setattr("servedby.store.conversations._MAX_SCANNED", 10)
    pipeline, agent = Pipeline(store), Agent(error_rate=0)
    rare = replace(agent, client="Rare_Tool/1.0", model="o3").conversation(START, 3)
    # It goes on later with another model, which must not hide its earlier turns from a search.
    later = replace(agent.conversation(START + 9000, 1)[0], request_headers=rare[0].request_headers)
    [first, *_] = pipeline.feed(*rare, *agent.conversations(12, START + 100, 25, turns=5), later)
    name = first.conversation

    assert len(pages(store, q="O3")) > 5
    for text in ("O3", "rare_TOOL o3", name[:6].upper(), first.request_id, "o3\x00"):
        assert found(store, q=text) == [name], text
    for text in ("%", "c_dex", "' OR 1=1 --", "\\", "codex o3", "模型"):
        assert found(store, q=text) == [], text
    assert found(store, q=name, covers_names=False) == []
    assert found(store, until=str(START + 50)) == [name]
    everything = found(store, limit=3)
    assert len(everything) == len(set(everything)) == 13
    [[row, *_], *_] = pages(store)
    assert (row["id"], row["started_at"], row["exchanges"]) == (name, "2026-09-21T14:13:20.000Z", 4)


def test_a_switch_of_model_is_asked_about_only_where_it_happened(store):
    def conversation(session, began, models):
        captures, messages = [], []
        for turn, model in enumerate(models):
            messages = [*messages, {"role": "user", "content": f"{session} {turn}"}]
            # The context shrinks, as it does when an agent compacts it.
            answer = wire.chat_answer(model, usage={"prompt_tokens": 9000 - 100 * turn})
            request, headers = {"model": model, "messages": messages}, {"session-id": session}
            captures.append(wire.capture(request, answer, headers=headers, time=began + 10 * turn))
            messages = [*messages, {"role": "assistant", "content": "Hi there"}]
        return pipeline.feed(*captures)[0].conversation

    pipeline = Pipeline(store)
    bystander = conversation("bystander", START, ["gpt-5-mini"] * 9)
    short = conversation("short", START + 1, ["gpt-5"] * 2 + ["gpt-5-mini"] * 2)
    long = conversation("long", START + 2, ["gpt-5"] * 2 + ["gpt-5-mini"] * 40)

    with store.read() as db:
        for name, notes in {bystander: 0, short: 1, long: 1}.items():
            page = conversation_view.conversation_page(db, name, START + 900, "en")
            own = [each for each in page["incidents"] if each["cause"] == "client"]
            named = [each["findings"][0]["evidence"]["conversation"] for each in own]
            assert named == [name] * notes
            assert (page["model"], page["awaits_owning_up"]) == ("gpt-5-mini", bool(notes))


def test_last_weeks_conversation_is_not_blamed_for_todays_trouble(store):
    silent = wire.chat_answer(None)
    Pipeline(store).feed(
        wire.capture(response=silent, time=BEFORE.since),
        wire.capture(response=silent, time=AFTER.since - 60),
        wire.capture(response=wire.chat_answer("gpt-4o-mini"), time=AFTER.since),
    )

    assert [each["verdict"] for each in pages(store)[0]] == ["downgraded", "downgraded", "learning"]


def test_periods_take_in_a_new_key_and_canaries_and_leave_out_other_models(store):
    agent = Agent()
    today = replace(agent, key="sk-rotated-0123456789", latency_s=12, system="Be brief.")
    Pipeline(store).feed(
        *agent.conversations(15, BEFORE.since, 3600, turns=3),
        *today.conversations(10, AFTER.since, 600, turns=3),
        *replace(agent, model="o3").conversations(2, AFTER.since, 600),
    )
    canary = Round(
        target_id=1, probe="canary", version="2", time=0, outcome=ProbeOutcome.MATCH, transcript=()
    )
    with store.write() as db:
        rounds.add(db, replace(canary, version="1", time=BEFORE.since, score=0.1))
        for n in range(1, 9):
            rounds.add(db, replace(canary, time=BEFORE.since + n, score=0.9))
            rounds.add(db, replace(canary, time=AFTER.since + n, score=0.6))

    result = compared(store, before=Period(BEFORE.since, AFTER.until))  # The overlap is left out.

    assert [result[side]["exchanges"] for side in ("before", "after")] == [45, 30]
    worse = {each["name"]: each for each in result["measures"] if each["is_worse"]}
    assert worse.keys() == {"canary", "latency_s"}
    assert worse["canary"]["before"]["value"] == pytest.approx(0.9)
    assert [mix["name"] for mix in result["mixes"] if mix["differs"]] == ["prompt_hash"]


def test_much_traffic_is_sampled_across_the_whole_period(store, monkeypatch):
    monkeypatch.setattr("servedby.store.periods._READ", 50)
    agent = Agent(error_rate=0)
    Pipeline(store).feed(
        *agent.conversations(40, AFTER.since, 600, turns=4),
        *agent.conversations(40, AFTER.since + 30_000, 600, turns=4),
    )

    result = compared(store, before=AFTER)
    assert result["before"]["exchanges"] == 0
    after = result["after"]
    assert after["sampled_share"] < 0.5
    assert after["exchanges"] / after["sampled_share"] == pytest.approx(320, rel=0.1)
    assert after["conversations"] >= 18


def test_a_short_period_in_a_large_store_is_read_whole(store, monkeypatch):
    monkeypatch.setattr("servedby.store.periods._READ", 50)
    monkeypatch.setattr("servedby.store.periods._MAX_LANDMARKS", 4)
    Pipeline(store).feed(*Agent(error_rate=0).conversations(80, AFTER.since, 600, turns=4))
    parts = [Period(AFTER.since + n * 6000 - 1, AFTER.since + n * 6000 + 5999) for n in range(8)]

    with store.read() as db:
        read = periods.traffic(db, [1], *parts)

    assert [(len(each.columns["outcome"]), each.share) for each in read] == [(40, 1.0)] * 8


def test_an_empty_database_has_nothing_to_compare(store):
    assert (compared(store)["model"], compared(store)["result"]) == (None, "too_few")

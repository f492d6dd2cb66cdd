"""Detectors' memory is kept between batches, and still gives way to other writers."""

import pytest

from servedby.checks.memory import Memory
from servedby.config import Config
from servedby.core.capture import Gap
from servedby.core.words import GapReason
from servedby.stats.recovery import Episode
from servedby.store import StoreUnavailableError, gaps, incidents, states
from servedby.store.drift import Level, Standing, Trace
from servedby.verdicts import acceptance
from servedby.worker.ingest import Ingest
from tests.support import wire

TARGET = wire.exchange().target


@pytest.fixture
def memory(store):
    with store.write() as db:
        memory = Memory(db)
        memory.own(TARGET, "one", Episode).fault()
        memory.own(TARGET, "two", Episode).fault()
    return memory


def faults(store, memory):
    with store.write() as db:
        memory.resume(db)
        return [memory.own(TARGET, name, Episode).faults for name in ("one", "two")]


def test_only_the_state_that_another_process_wrote_is_replaced(store, memory):
    with store.write() as db:
        other = Memory(db)
        other.own(TARGET, "two", Episode).faults = 7
        other.save()

    assert faults(store, memory) == [1, 7]


def test_accepting_a_change_reaches_states_that_were_never_saved(store, memory):
    with store.write() as db:
        acceptance.accept(db, TARGET.host, TARGET.model, 0)

    assert faults(store, memory) == [0, 0]


def test_two_proxies_on_one_store_add_to_each_others_states(store):
    both = [Ingest(store, wire.HASHER, Config()) for _ in range(2)]
    for ingest in both * 2:
        ingest([wire.capture()])

    for ingest in both * 5:
        ingest.file(ingest.parse([wire.capture()]), saves_memory=False)

    with store.read() as db:
        tally = states.load(db, TARGET, "stray_script", dict)
    assert len(tally["recent"]) == 14


def test_a_finding_is_saved_with_the_state_that_can_end_it(store):
    ingest = Ingest(store, wire.HASHER, Config())
    swapped = wire.capture(response=wire.chat_answer("gpt-4o-mini"))
    ingest.file(ingest.parse([swapped]), saves_memory=False)

    Ingest(store, wire.HASHER, Config())([wire.capture() for _ in range(2000)])

    with store.read() as db:
        assert [each.state for each in incidents.listed(db)] == ["resolved"]


def test_a_batch_that_is_given_again_counts_once(store, monkeypatch):
    def fail(*_):
        raise StoreUnavailableError

    ingest = Ingest(store, wire.HASHER, Config())
    ingest([wire.capture()])
    swapped = wire.capture(response=wire.chat_answer("gpt-4o-mini"))
    batch = ingest.parse([swapped, Gap(GapReason.QUEUE_FULL, "host", 1, 0)])
    monkeypatch.setattr(gaps, "add", fail)
    with pytest.raises(StoreUnavailableError):
        ingest.file(batch)
    monkeypatch.undo()
    ingest.file(batch)

    with store.read() as db:
        assert states.load(db, TARGET, "names", Episode).faults == 1


def test_in_a_hurry_names_and_counts_are_still_kept_for_every_exchange(store):
    ingest = Ingest(store, wire.HASHER, Config())
    captures = [wire.capture(uid=str(number)) for number in range(399)]
    captures.append(wire.capture(response=wire.chat_answer("gpt-4o-mini")))

    result = ingest.file(ingest.parse(captures), is_hurried=True)

    assert 360 < result.skimmed < 395
    assert [seen.exchange.usage.input_tokens for seen in result.parsed] == [11] * 400
    assert [news.incident.kind for news in result.news] == ["model_mismatch"]


def test_a_trace_stays_short_and_keeps_its_start_and_its_peak():
    trace = Trace()
    for step in range(2000):
        trace.add(step * 60.0, Standing(output=Level(3.0 if step == 50 else 0.1)))

    assert len(trace.points) == 240
    assert (trace.points[0][0], trace.points[-1][0]) == (0, 1999 * 60)
    assert max(score for _, score, _ in trace.points) == 3

from contextlib import closing
from itertools import permutations

import pytest
from sqlalchemy import select

from servedby.config.schema import Retention
from servedby.core.apps import MAX_APPS
from servedby.store import Store, exchanges, retention, targets
from servedby.store.schema import sightings
from tests.support import wire
from tests.support.spans import chat, decoded, span
from tests.support.traffic import START, Pipeline

TRACE = "ab" * 16


def proxied(response_id, time=START, **more):
    return wire.capture(response=wire.chat_answer(id=response_id, **more), time=time)


def traced(response_id, time=START, scope="client", attributes=None, **more):
    made = span(chat({"gen_ai.response.id": response_id} | (attributes or {})), time=time, **more)
    return decoded(made, scope=scope)[0]


def logged(store):
    with store.read() as db:
        rows = list(exchanges.listed(db))
        assert sum(each.exchanges for each in targets.listed(db)) == len(rows)
    return rows


def feed_across_restarts(store, items):
    for item in items:
        Pipeline(store).feed(item)


@pytest.mark.parametrize("order", list(permutations(range(3))))
@pytest.mark.parametrize("response_id", ["chatcmpl-a", None])
def test_the_proxy_a_client_and_a_framework_see_one_call(store, order, response_id):
    sightings_ = (
        proxied(response_id, START + 0.01),
        traced(response_id, traceId=TRACE, parentSpanId="0f" * 8),
        traced(response_id, START - 0.1, "framework", traceId=TRACE, spanId="0f" * 8, lasts_s=1.2),
    )

    feed_across_restarts(store, [sightings_[index] for index in order * 2])

    assert [(each.app, each.trace_id) for each in logged(store)] == [("shop", TRACE)]


def test_in_one_batch_the_proxys_sighting_is_kept(store, pipeline):
    one = traced("chatcmpl-a", START + 40, traceId=TRACE)

    pipeline.feed(one, one, proxied("chatcmpl-a"))

    [row] = logged(store)
    assert (row.status, row.app, row.trace_id) == (200, "shop", TRACE)


def test_a_framework_may_make_up_its_own_id_and_stand_further_up(store):
    outer = traced("run-1", START - 0.2, "framework", traceId=TRACE, lasts_s=2)

    feed_across_restarts(store, [traced("chatcmpl-a", traceId=TRACE), outer])

    assert len(logged(store)) == 1


def test_a_later_sighting_that_shows_a_fault_takes_the_spans_place(store, pipeline):
    copying = traced("chatcmpl-a", attributes={"gen_ai.response.model": "gpt-4o"})

    feed_across_restarts(store, [copying, proxied("chatcmpl-a", model="gpt-4o-mini"), copying])

    assert [(row.identity, row.app) for row in logged(store)] == [("downgraded", "shop")]
    assert pipeline.kinds() == [("model_mismatch", "upstream", "open")]


@pytest.mark.parametrize("response_id", ["chatcmpl-1", None])
@pytest.mark.parametrize("is_batched", [True, False])
def test_calls_of_a_server_without_ids_of_their_own_stay_apart(store, response_id, is_batched):
    times = [START + 0.3 * step for step in range(6)]
    items = [proxied(response_id, time) for time in times]
    items += [traced(response_id, time) for time in times]
    items += [traced(response_id, START + 30), proxied(response_id, START + 60)]
    items += [traced(response_id, START + 90, traceId=TRACE) for _ in range(3)]

    Pipeline(store).feed(*items) if is_batched else feed_across_restarts(store, items)

    assert len(logged(store)) == 6 + 2 + 3


def test_other_ids_counts_or_days_are_other_calls(store):
    counts = {"gen_ai.usage.input_tokens": 12, "gen_ai.usage.output_tokens": 9}
    others = [traced("b"), traced("a", attributes=counts), traced("a", START + 86_400)]

    feed_across_restarts(store, [proxied("a"), *others])

    assert len(logged(store)) == 4


def test_a_failed_try_under_a_frameworks_span_is_a_call_of_its_own(store):
    child = {"traceId": TRACE, "parentSpanId": "0f" * 8}
    failed = traced(None, attributes={"error.type": "429"}, **child)
    outer = traced("a", scope="framework", traceId=TRACE, spanId="0f" * 8, lasts_s=3)

    feed_across_restarts(store, [failed, traced("a", START + 2, **child), outer])

    assert [(row.outcome, row.status) for row in logged(store)] == [("error", 429), ("ok", None)]


def test_sightings_go_when_their_exchange_does(store, pipeline):
    pipeline.feed(traced("a"), traced("b", START + 9))

    with store.write() as db:
        retention.drop_some_exchanges(db, Retention(max_exchanges=1), START)
        assert list(db.scalars(select(sightings.c.uid))) == [e.uid for e in exchanges.listed(db)]


@pytest.mark.slow
def test_on_postgresql_too(postgres):
    copying = traced("a", attributes={"gen_ai.response.model": "gpt-4o"})
    items = [copying, proxied("a", model="gpt-4o-mini"), proxied("b"), traced("b"), traced(None)]

    with closing(Store(postgres.new_database())) as store:
        feed_across_restarts(store, items * 2)

        assert [row.app for row in logged(store)] == ["shop"] * 3


@pytest.mark.parametrize("is_postgres", [False, pytest.param(True, marks=pytest.mark.slow)])
def test_a_late_span_names_its_app_in_the_proxys_incident(store, request, is_postgres):
    if is_postgres:
        store = Store(request.getfixturevalue("postgres").new_database())
        request.addfinalizer(store.close)
    pipeline = Pipeline(store)
    pipeline.feed(proxied("bad", model="gpt-4o-mini"), proxied("good", START + 10))
    unharmed = span(chat({"gen_ai.response.id": "good"}), time=START + 10)

    pipeline.feed(traced("bad", traceId=TRACE), *decoded(unharmed, service="search"))

    [incident] = pipeline.incidents()
    assert (incident.apps, [each.trace_id for each in incident.traces]) == (("shop",), [TRACE])


def test_the_apps_that_late_spans_name_are_bounded_too(store, pipeline):
    times = [START + 10 * n for n in range(MAX_APPS + 2)]
    pipeline.feed(*(proxied(f"id{at}", at) for at in times))

    made = [span(chat({"gen_ai.response.id": f"id{at}"}), time=at) for at in times]
    pipeline.feed(*(decoded(each, service=f"app {n}")[0] for n, each in enumerate(made)))

    assert [row.app for row in logged(store)].count("other") == 2

"""From stored scores to incidents, on both databases."""

import itertools
import time
from dataclasses import replace

import pytest

from servedby.actions import handling
from servedby.config.schema import Retention
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Note, Onset, Recovery
from servedby.core.phrases import phrase, verbatim
from servedby.core.scores import Score
from servedby.core.times import DAY_S
from servedby.core.words import Evidence, Kind, Outcome
from servedby.messages import say
from servedby.store import exchanges, incidents, retention, scores, targets
from servedby.verdicts import acceptance
from servedby.verdicts.ledger import record
from servedby.verdicts.status import statuses
from servedby.worker.scoring import settle
from tests.support import wire

ANSWER = replace(wire.exchange(), identity="same")
GOOD, BAD = [1] * 9 + [0], [0] * 7 + [1] * 3


class Desk:
    def __init__(self, db):
        self.db, self.now, self._serial = db, time.time(), itertools.count()

    def answers(self, count, **fields):
        made = [
            replace(ANSWER, uid=f"u{n}", time=ANSWER.time + n, response_id=f"r{n}")
            for n in itertools.islice(self._serial, count)
        ]
        made = [replace(each, **{"conversation": each.uid} | fields) for each in made]
        exchanges.add(self.db, made, targets.note_activity(self.db, made, are_counted=True))
        return made

    def send(self, *batch, after_s=0, lower_is_better=()):
        self.now += after_s
        if batch:
            scores.add(self.db, batch, self.now)
        return settle(self.db, self.now, lower_is_better)

    def rate(self, values, lower_is_better=(), **fields):
        rated = zip(self.answers(len(values), **fields), values, strict=True)
        batch = (Score("thumbs", value, "response", each.response_id) for each, value in rated)
        return events(self.send(*batch, lower_is_better=lower_is_better).news)

    def standings(self):
        return [(s.state, s.scores) for own in scores.standings(self.db).values() for s in own]

    def signal(self, signal):
        return events(record(self.db, targets.ensure(self.db, ANSWER.target, 0), signal, self.now))


def events(news):
    return [(each.event, each.incident.kind) for each in news]


def swap(kind=Kind.FINGERPRINT_CHANGED):
    onset, what = Onset(ANSWER.time + 200), verbatim("x")
    return Finding(detector="probe", kind=kind, what=what, onset=onset, rests_on=Evidence.PROBES)


@pytest.fixture
def desk(store):
    with store.write() as db:
        yield Desk(db)


def test_a_fall_blames_nobody_and_ends(desk):
    desk.rate(GOOD * 4)
    assert desk.standings() == [("learning", 40)]
    assert desk.rate(GOOD * 16) == []

    assert desk.rate(BAD * 6) == [("opened", "score_drop")]

    [status], [incident] = statuses(desk.db, desk.now), incidents.listed(desk.db)
    assert (status.ruling.verdict, incident.cause, incident.severity) == (
        "match",
        "unknown",
        "warning",
    )
    assert abs(incident.onset.time - ANSWER.time - 200) < 5
    assert 'Your score "thumbs" has got worse' in incident.summary
    assert "变差了" in say(incident.what, "zh")
    assert desk.rate(GOOD * 20) == [("resolved", "score_drop")]


def test_apps_and_accounts_have_baselines_of_their_own(desk):
    other = replace(ANSWER.target, account="second")
    desk.rate(GOOD * 20, app="shop")

    assert desk.rate(BAD * 10, app="search") == desk.rate(BAD * 10, app="shop", target=other) == []
    assert desk.rate(BAD * 6, app="shop") == [("opened", "score_drop")]
    assert [each.finding.app for each in incidents.standing(desk.db)] == ["shop"]
    assert incidents.listed(desk.db)[0].summary.count("shop") == 1


@pytest.mark.parametrize("alike", [{"conversation": "angry"}, {"trace_id": "a" * 32}])
def test_one_conversation_or_trace_counts_once(desk, alike):
    desk.rate(GOOD * 20)

    assert desk.rate([0] * 50, **alike) == desk.rate([0] * 50, **alike) == []
    assert desk.standings() == [("steady", 201)]


def test_scores_of_api_errors_do_not_count(desk):
    desk.rate(GOOD * 20)

    assert desk.rate([0] * 50, outcome=Outcome.ERROR) == []


def test_where_lower_is_better_only_a_rise_is_bad(desk):
    assert desk.rate([5, 6] * 50 + [1] * 40, ["thumbs"]) == []
    assert desk.rate([9] * 40, ["thumbs"]) == [("opened", "score_drop")]
    assert "were 9 or more" in incidents.listed(desk.db)[0].summary
    assert desk.rate([9]) == [("resolved", "score_drop")]


def test_a_score_may_come_early_late_or_twice(desk):
    early, lost = (Score("thumbs", 1, "response", name) for name in ("req_7", "nothing"))
    assert desk.send(early, early, lost).counts == {}

    desk.answers(1, request_id="req_7")

    assert desk.send(after_s=5).counts == {("thumbs", "matched"): 1}
    assert desk.send(replace(early, value=0), after_s=5).counts == {}
    assert desk.send(after_s=DAY_S).counts == {("thumbs", "unmatched"): 1}
    assert not scores.is_any_due(desk.db, desk.now + 9 * DAY_S)
    desk.answers(1, response_id="nothing")
    assert desk.send(lost, after_s=5 * DAY_S).counts == {("thumbs", "matched"): 1}
    assert desk.standings() == [("learning", 2)]


def test_a_trace_counts_once_for_each_of_its_models_whenever_they_are_stored(desk):
    desk.answers(3, trace_id="a" * 32)
    desk.send(Score("solved", 1, "trace", "a" * 32))
    desk.answers(2, trace_id="a" * 32, target=Target("h", "another", "a"))

    assert desk.send(after_s=30).counts == {}
    assert desk.standings() == [("learning", 1)] * 2


@pytest.mark.parametrize("kind", [Kind.FINGERPRINT_CHANGED, Kind.CANARY_REGRESSION])
def test_it_joins_a_swap_and_neither_confirms_nor_prolongs_it(desk, kind):
    desk.rate(GOOD * 20 + BAD * 6)

    assert desk.signal(swap(kind)) == [("escalated", kind)]
    [incident] = incidents.listed(desk.db, only_open=True)
    assert (incident.cause, incident.severity) == ("upstream", "warning")
    assert "thumbs" in incident.summary
    assert desk.signal(Recovery("probe")) == [("opened", "score_drop"), ("resolved", kind)]


def test_accepting_starts_anew_and_late_scores_of_the_old_model_stay_out(desk):
    desk.rate(GOOD * 20)
    desk.signal(swap())
    assert desk.rate(BAD * 6) == []
    assert len(incidents.standing(desk.db)) == 2
    [old] = desk.answers(1)

    acceptance.accept(desk.db, ANSWER.target.host, ANSWER.target.model, time.time())

    assert [each.state for each in incidents.listed(desk.db)] == ["resolved"]
    desk.send(Score("thumbs", 1, "response", old.response_id))
    assert desk.rate(BAD * 20) == []
    assert desk.standings() == [("steady", 200)]


def test_one_app_can_start_anew(desk):
    for app in ("search", "shop"):
        desk.rate(GOOD * 20, app=app)

    acceptance.accept_app(desk.db, ANSWER.target.host, ANSWER.target.model, "shop", time.time())

    assert desk.rate(BAD * 6, app="shop") == []
    assert desk.standings() == [("steady", 200), ("learning", 60)]


@pytest.mark.parametrize(("later", "news"), [(BAD, [("opened", "score_drop")]), (GOOD, [])])
def test_a_closed_fall_is_held_against_the_same_baseline(desk, later, news):
    desk.rate(GOOD * 20 + BAD * 6)
    handling.close(desk.db, *incidents.listed(desk.db), Note("closed", desk.now))

    [[standing]] = scores.standings(desk.db).values()
    assert (standing.state, standing.scores, standing.recent_mean) == ("retesting", 260, None)
    assert "Too few scores have come" in say(phrase("scores.standing", score=standing))
    assert "无法判断" in say(phrase("scores.standing", score=standing), "zh")
    assert desk.rate(later * 6) == news
    assert desk.standings() == [("worse" if news else "steady", 320)]


def test_scores_expire_with_the_exchanges(desk):
    desk.rate([1])

    for days, names in ((29, {"thumbs"}), (31, set())):
        retention.drop_some_scores(desk.db, Retention(), desk.now + days * DAY_S)
        assert scores.names(desk.db) == names

from contextlib import closing
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from servedby.core.findings import Finding, Onset, Recovery, Strength
from servedby.core.phrases import verbatim
from servedby.core.words import Evidence, Fault, Identity, Kind
from servedby.store import Store, incidents, targets
from servedby.verdicts.judge import judge
from servedby.verdicts.ledger import record
from servedby.verdicts.status import statuses
from tests.support import wire


def finding(detector, kind, time=0, **more):
    more = {"strength": Strength.MEASURED, "rests_on": Evidence.PROBES} | more
    onset = Onset(time, unit="rounds" if more["rests_on"] is Evidence.PROBES else "answers")
    return Finding(detector=detector, kind=kind, what=verbatim(f"{detector}."), onset=onset, **more)


WORDS, CANARY = finding("w", Kind.FINGERPRINT_CHANGED), finding("c", Kind.CANARY_REGRESSION)
DRIFT, EFFORT = finding("d", Kind.OUTPUT_DRIFT), finding("e", Kind.EFFORT_LOWERED)
DIRECTIONS = st.sampled_from([Identity.DOWNGRADED, Identity.UPGRADED, Identity.REROUTED])


@st.composite
def findings(draw):
    made = []
    for number in range(draw(st.integers(1, 6))):
        kind = draw(st.sampled_from([Kind.OUTPUT_DRIFT, Kind.FINGERPRINT_CHANGED, *Kind]))
        direction = {
            Kind.MODEL_MISMATCH: DIRECTIONS,
            Kind.FINGERPRINT_CHANGED: st.none() | DIRECTIONS,
        }
        can_be_a_fault = kind in (Kind.PROTOCOL_FAULT, Kind.OUTPUT_DRIFT)
        # Neither drift nor a fall in scores is ever confirmed on its own.
        is_drift = kind in (Kind.OUTPUT_DRIFT, Kind.SCORE_DROP)
        strengths = [Strength.MEASURED] if is_drift else list(Strength)
        made.append(
            finding(
                f"{draw(st.sampled_from('abc'))}:{number}",
                kind,
                draw(st.integers(0, 3)),
                strength=draw(st.sampled_from(strengths)),
                rests_on=draw(st.sampled_from(Evidence)),
                direction=draw(direction.get(kind, st.none())),
                fault=draw(st.sampled_from([None, Fault.STRAY_SCRIPT])) if can_be_a_fault else None,
                is_confined=draw(st.booleans()),
            )
        )
    return made


@settings(derandomize=True, deadline=None, database=None, max_examples=500)
@given(st.data())
def test_the_judge_ignores_order(data):
    some = data.draw(findings())
    assert judge(data.draw(st.permutations(some))) == judge(some)


@pytest.fixture(scope="module")
def shared_store(tmp_path_factory):
    with closing(Store(tmp_path_factory.mktemp("ledger") / "db")) as store:
        yield store


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.data())
def test_incidents_are_the_judges_whatever_the_order_of_arrival(shared_store, data):
    some = data.draw(findings())
    with shared_store.write() as db, db.begin_nested() as attempt:
        target_id = targets.ensure(db, wire.exchange().target, 0)
        for each in data.draw(st.permutations(some)):
            record(db, target_id, each, 0)
        standing = incidents.standing(db)
        stored = {
            frozenset(r.finding.detector for r in standing if r.incident_id == each.id): each
            for each in incidents.listed(db)
        }
        [status] = statuses(db, 0)
        attempt.rollback()

    ruling = judge(some)
    assert status.ruling == ruling
    assert {names: (each.kind, each.severity) for names, each in stored.items()} == {
        frozenset(each.detector for each in group.findings): (group.headline.kind, group.severity)
        for group in ruling.groups
    }


@pytest.fixture
def after(store):
    def after(*signals):
        with store.write() as db:
            target_id = targets.ensure(db, wire.exchange().target, 0)
            for signal in signals:
                record(db, target_id, signal, 0)
            listed = [(each.kind, each.severity, each.state) for each in incidents.listed(db)]
            return statuses(db, 0)[0].ruling.verdict, listed

    return after


def test_one_detector_repeating_itself_confirms_nothing(after):
    assert after(WORDS, WORDS) == ("suspicious", [("fingerprint_changed", "warning", "open")])


def test_two_detectors_make_one_critical_incident_that_ends_with_both(after):
    assert after(CANARY, WORDS) == ("changed", [("fingerprint_changed", "critical", "open")])
    assert after(Recovery("w"), CANARY)[1] == [("fingerprint_changed", "critical", "open")]
    assert after(Recovery("c")) == ("learning", [("fingerprint_changed", "critical", "resolved")])


def test_a_new_episode_is_a_new_incident(after):
    _, listed = after(WORDS, Recovery("w"), Recovery("w"), WORDS)
    assert [state for *_, state in listed] == ["resolved", "open"]


def test_drift_confirms_a_swap_even_if_less_reasoning_had_explained_it(after):
    assert after(DRIFT, EFFORT) == ("suspicious", [("effort_lowered", "warning", "open")])
    assert after(WORDS) == (
        "changed",
        [("effort_lowered", "warning", "open"), ("fingerprint_changed", "critical", "open")],
    )


def test_an_upgrade_confirms_nothing_and_clears_nothing(after):
    upgrade = finding("names", Kind.MODEL_MISMATCH, direction=Identity.UPGRADED)
    assert after(upgrade, WORDS) == ("upgraded", [("model_mismatch", "warning", "open")])
    confirmed = replace(WORDS, strength=Strength.REPEATED)
    assert after(confirmed)[1] == [("model_mismatch", "critical", "open")]

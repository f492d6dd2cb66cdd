import pytest

from servedby.core.findings import Finding, Recovery
from servedby.core.words import Kind, Severity
from servedby.store import incidents, targets
from servedby.verdicts.ledger import record
from servedby.verdicts.status import statuses
from tests.support import wire

WORDS = Finding(detector="w", kind=Kind.FINGERPRINT_CHANGED, severity=Severity.WARNING, summary="")
CANARY = Finding(detector="c", kind=Kind.CANARY_REGRESSION, severity=Severity.WARNING, summary="")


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
    assert after(Recovery("w"))[1] == [("fingerprint_changed", "critical", "open")]
    assert after(Recovery("c")) == ("learning", [("fingerprint_changed", "critical", "resolved")])


def test_a_new_episode_is_a_new_incident(after):
    _, listed = after(WORDS, Recovery("w"), Recovery("w"), WORDS)

    assert [state for *_, state in listed] == ["resolved", "open"]

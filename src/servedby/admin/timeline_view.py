"""A target's answers and probe rounds in slots of time, around the start of its trouble."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from servedby.core.rounds import AUDIT_PREFIX
from servedby.core.times import DAY_S, iso
from servedby.core.words import ProbeOutcome
from servedby.store import Connection, timelines
from servedby.store.timelines import AnswerMark, RoundMark

SLOTS = 40
_MAX_ANSWERS = 3000
_MAX_ROUNDS = 1000
_CALM_SPAN_S = 7 * DAY_S


def timeline(db: Connection, target_id: int, onset_at: float | None) -> dict[str, Any] | None:
    answers = timelines.answers(db, target_id, _MAX_ANSWERS)
    rounds = timelines.rounds(db, target_id, _MAX_ROUNDS)
    if not (times := [each.time for each in answers] + [each.time for each in rounds]):
        return None
    end = max(times)
    # Far enough back to show the normal, even of a probe that runs once a day.
    wanted = onset_at - max(end - onset_at, 2 * DAY_S) if onset_at else end - _CALM_SPAN_S
    # Before these we have not looked, and an empty slot would say that nothing happened.
    starts = [answers[0].time] if len(answers) == _MAX_ANSWERS else []
    starts += [rounds[0].time] if len(rounds) == _MAX_ROUNDS else []
    start = min(max([wanted, min(times), *starts]), end - 1)

    def in_slots[T: (AnswerMark, RoundMark)](marks: Sequence[T]) -> dict[int, list[T]]:
        slots = defaultdict(list)
        for each in marks:
            if each.time >= start:
                slots[min(int(SLOTS * (each.time - start) / (end - start)), SLOTS - 1)].append(each)
        return slots

    return {
        "start": iso(start),
        "end": iso(end),
        "slots": SLOTS,
        "answers": [
            {
                "slot": slot,
                "count": len(own),
                "misnamed": sum(each.is_misnamed for each in own),
                "broken": sum(each.is_broken and not each.is_misnamed for each in own),
            }
            for slot, own in in_slots(answers).items()
        ],
        "rounds": [
            {"slot": slot} | mark_record(max(own, key=_weight))
            for probe in sorted({each.probe for each in rounds})
            for slot, own in in_slots([each for each in rounds if each.probe == probe]).items()
        ],
    }


def _weight(mark: RoundMark) -> tuple[bool, bool, float]:
    """A slot shows its most telling round."""
    return mark.outcome.is_fault, mark.outcome is not ProbeOutcome.INVALID, mark.time


def mark_record(mark: RoundMark) -> dict[str, Any]:
    return {
        "id": f"p{mark.id}",
        "probe": mark.probe.removeprefix(AUDIT_PREFIX),
        "time": iso(mark.time),
        "outcome": mark.outcome,
    }

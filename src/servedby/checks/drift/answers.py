"""Holds the style of an answer, and its prompt, against the baseline of their cohort."""

from dataclasses import replace
from functools import partial

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.baseline import Fitted, Scale
from servedby.checks.drift.enrolment import Place, baseline_of, enrol, place_of, state_name
from servedby.checks.drift.gauge import Gauge
from servedby.checks.drift.observation import Subject, observe
from servedby.checks.drift.repeats import Repeats
from servedby.checks.drift.report import Report, output_finding
from servedby.checks.drift.watch import Paces, Watch
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.core.findings import Finding, Onset, Strength
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Cause, Fault, Kind
from servedby.store.drift import SUMMARY, Obstacle, Standing, Summary


def watch_answers(seen: ParsedExchange, memory: Memory) -> Report | Obstacle | None:
    target, time, place = seen.target, seen.exchange.time, place_of(seen, memory)
    cohort, fitted = place.cohort, None
    if not cohort.has_room_for(place.unit):
        return Obstacle.ONE_CONVERSATION
    if cohort.baseline_id:
        load = partial(baseline_of, memory, target, place.key)
        if (fitted := seen.setting.fits.get(cohort.baseline_id, load, time)) is None:
            return None
    elif memory.is_left_out(target):
        return Obstacle.LEFT_OUT
    if not _is_new(seen, memory, place):
        return Obstacle.MEDIA if seen.reading.request.has_media else Obstacle.REPEATS

    subject = Subject(
        seen.reading,
        seen.setting.hasher,
        place.unit,
        place.filling,
        place.template,
        place.shingles,
        is_garbled=seen.faults.get(Fault.STRAY_SCRIPT, False),
    )
    if fitted is None:
        enrol(memory, target, place, subject)
        return Report(place.key, Standing(cohort.answers, cohort.needed, last_at=time))
    watch = _watch(memory, target, place.key, fitted)
    [observation] = observe([subject])
    watch.see(observation, fitted, memory.own(target, "drift_paces", Paces), time)
    output = replace(watch.output.level, may_be_the_inputs=watch.has_usual_labels)
    levels = output, watch.inputs.level
    return Report(
        place.key,
        Standing(cohort.answers, cohort.needed, watch.is_comparable, time, *levels),
        {
            Kind.OUTPUT_DRIFT: _output_finding(seen, watch, fitted),
            Kind.INPUT_DRIFT: _input_finding(watch, fitted),
        },
    )


def _watch(memory: Memory, target: Target, key: str, fitted: Fitted) -> Watch:
    watch = memory.own(target, state_name(key, "watch"), Watch)
    if not watch.counted and memory.own(target, SUMMARY, Summary).is_alarmed(key):
        gauge = watch.answers if fitted.has_many_conversations else watch.long_talks
        gauge.follow(is_alarmed=True)
    return watch


def _is_new(seen: ParsedExchange, memory: Memory, place: Place) -> bool:
    if place.cohort.is_of_steps:
        return True
    # Once the baseline stands, another account's answer to the same prompt counts too.
    state_of = memory.own if place.cohort.baseline_id else memory.shared
    repeats = state_of(seen.target, state_name(place.key, "repeats"), Repeats)
    return repeats.is_new(place.filling, seen.setting.hasher)


def _moved(code: str, gauge: Gauge, scale: Scale) -> Phrase:
    ways = {
        name: ("up" if shift > 0 else "down") if scale.has_direction(name) else None
        for name, shift in gauge.moved.items()
    }
    return phrase(code, moved=gauge.moved, ways=ways)


def _output_finding(seen: ParsedExchange, watch: Watch, fitted: Fitted) -> Finding:
    what, rise = _moved("drift.output", watch.output, fitted.answers), watch.output_rise
    if watch.has_usual_labels:
        what = phrase("drift.labels", moved=watch.output.moved, request_id=seen.exchange.request_id)
        return replace(output_finding(what, rise.began_at, rise.answers), cause=Cause.UNKNOWN)
    return output_finding(
        what.given(
            plainest=rise.plainest_change(fitted.means), request_id=seen.exchange.request_id
        ),
        rise.began_at,
        rise.answers,
        # The protocol check may see the same letters, and that is one incident.
        Fault.STRAY_SCRIPT if "stray letters" in watch.output.moved else None,
    )


def _input_finding(watch: Watch, fitted: Fitted) -> Finding:
    return Finding(
        detector=Kind.INPUT_DRIFT,
        kind=Kind.INPUT_DRIFT,
        what=_moved("drift.input", watch.inputs, fitted.prompts),
        onset=Onset(watch.input_rise.began_at, is_estimate=True, of=watch.input_rise.answers),
        cause=Cause.INPUT,
        strength=Strength.MEASURED,
    )

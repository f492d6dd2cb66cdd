"""Finds an exchange's cohort, and forms the baselines that live traffic is held against."""

import uuid
from dataclasses import dataclass, replace
from itertools import count

from servedby.checks.base import ParsedExchange
from servedby.checks.drift.baseline import TrafficBaseline, pin
from servedby.checks.drift.cohorts import TEMPLATED, Cohort, Cohorts, Keys
from servedby.checks.drift.observation import Subject, is_agent_step
from servedby.checks.drift.templates import RecentPrompts, Templates, Wording
from servedby.checks.memory import Memory
from servedby.core.apps import of_app
from servedby.core.exchange import Target
from servedby.store import drift, states
from servedby.store.drift import Obstacle, Summary
from servedby.store.observations import Shelf

# Answers to one template vary less than those of open chat.
_TEMPLATED_ANSWERS = 150


@dataclass(frozen=True, slots=True)
class Place:
    key: str
    cohort: Cohort
    settings: str
    unit: str
    """What its answer depends on, together with others: as a rule, its conversation."""
    filling: str
    """The last message, without the app's template."""
    template: str = ""
    """Its name in a pinned cohort."""
    shingles: frozenset[int] = frozenset()


def state_name(key: str, part: str) -> str:
    return f"drift:{key}:{part}"


def cohorts_of(seen: ParsedExchange, memory: Memory) -> Cohorts:
    return memory.shared(seen.target, of_app("cohorts", seen.exchange.app), Cohorts)


def place_of(seen: ParsedExchange, memory: Memory) -> Place:
    request, conversation = seen.reading.request, seen.lineage.conversation
    is_step = is_agent_step(request)
    keys = Keys(seen.reading, seen.setting.hasher, kind=["agent steps"] * is_step)
    cohorts = cohorts_of(seen, memory)
    key = cohorts.key_for(keys, conversation, cohorts.by_key)
    new = Cohort(last_at=seen.exchange.time, is_of_steps=is_step)
    cohort = _use(seen, memory, key, new, keys.exact)
    prompt = request.turns[-1].text if request.turns else ""
    place = Place(key, cohort, keys.exact, conversation, prompt)
    return place if is_step else _by_template(seen, memory, place)


def _by_template(seen: ParsedExchange, memory: Memory, plain: Place) -> Place:
    """Templated prompts have cohorts of their own. An edit of the template starts the next."""
    target, request, hasher = seen.target, seen.reading.request, seen.setting.hasher
    # A batch job may send all its requests under one session's name.
    unit = plain.unit if request.is_follow_up else hasher(seen.exchange.uid)
    wording = Wording(request, hasher)
    steady = memory.shared(target, state_name(plain.key, "recent"), RecentPrompts).add(
        unit, wording
    )
    cohorts, prefix = cohorts_of(seen, memory).by_key, plain.key + TEMPLATED

    def place(key: str, template: str = "") -> Place:
        cohort = _use(
            seen, memory, key, Cohort(needed=_TEMPLATED_ANSWERS, last_at=seen.exchange.time)
        )
        return Place(key, cohort, key, unit, wording.filling(steady), template, wording.shingles)

    pinned = sorted(
        key for key, own in cohorts.items() if key.startswith(prefix) and own.baseline_id
    )
    for key in pinned:
        templates = memory.shared(target, state_name(key, "templates"), Templates)
        if template := templates.name_of(wording.shingles, steady):
            return place(key, template)
    if not wording.has_template(steady) or _is_judged_untemplated(plain.cohort, wording, steady):
        return plain
    return place(next(key for n in count() if (key := f"{prefix}{n}") not in pinned))


def _is_judged_untemplated(cohort: Cohort, wording: Wording, steady: set[int]) -> bool:
    """A baseline from before templates were told apart keeps the prompts that it could judge."""
    is_old = cohort.baseline_id is not None and not cohort.is_without_templates
    return is_old and not wording.is_mostly(steady)


def _use(seen: ParsedExchange, memory: Memory, key: str, new: Cohort, exact: str = "") -> Cohort:
    target, cohorts = seen.target, cohorts_of(seen, memory)
    is_new, cohort = key not in cohorts.by_key, cohorts.use(key, new)
    if is_new and key == exact:
        memory.forming.move(memory.db, target, exact, key)
        for name, each in list(cohorts.by_key.items()):
            if not each.baseline_id:
                each.count(memory.forming.conversations(memory.db, target, name))
        memory.save(target)
    for dropped, own in cohorts.drop_surplus().items():
        memory.own(target, drift.SUMMARY, Summary).note(Obstacle.CHANGING_SETTINGS, own.answers)
        memory.forming.forget(memory.db, target, dropped)
        memory.forget(target, state_name(dropped, ""))
        memory.save(target)
    return cohort


def enrol(memory: Memory, target: Target, place: Place, subject: Subject) -> None:
    cohort, key = place.cohort, place.key
    memory.forming.add(Shelf(target, key, place.settings), subject)
    cohort.conversations[place.unit] = cohort.conversations.get(place.unit, 0) + 1
    if cohort.answers < cohort.needed:
        return
    observations = memory.forming.listed(memory.db, target, key)
    cohort.count([each.conversation for each in observations])
    if cohort.answers < cohort.needed:  # Some could not be observed.
        return
    names: list[str] = []
    if place.shingles:
        templates = memory.shared(target, state_name(key, "templates"), Templates)
        names = templates.learn([set(each.shingles) for each in observations])
        observations = [each.under(name) for each, name in zip(observations, names, strict=True)]
    baseline = pin(observations, templates=len(set(names)))
    states.save(memory.db, replace(target, account=""), state_name(key, "baseline"), baseline)
    memory.forming.forget(memory.db, target, key)
    cohort.baseline_id, cohort.conversations = uuid.uuid4().hex, {}
    cohort.is_without_templates = not place.shingles
    memory.save(target)  # In step with the rows that have gone.


def baseline_of(memory: Memory, target: Target, key: str) -> TrafficBaseline:
    return states.load(
        memory.db, replace(target, account=""), state_name(key, "baseline"), TrafficBaseline
    )

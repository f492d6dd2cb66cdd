"""Forms and keeps the baselines that live traffic is held against."""

import uuid
from dataclasses import replace

from servedby.checks.drift.baseline import TrafficBaseline, pin
from servedby.checks.drift.cohorts import BASELINE_ANSWERS, Cohort, Cohorts, Keys
from servedby.checks.drift.observation import Observation
from servedby.checks.memory import Memory
from servedby.core.exchange import Target
from servedby.store import drift, states


def state_name(key: str, part: str) -> str:
    return f"drift:{key}:{part}"


def cohort_of(memory: Memory, target: Target, keys: Keys, conversation: str) -> tuple[str, Cohort]:
    cohorts = memory.shared(target, "cohorts", Cohorts)
    key = cohorts.key_for(keys, conversation)
    is_new, cohort = key not in cohorts.by_key, cohorts.use(key)
    if is_new and key == keys.exact:
        drift.move(memory.db, target, keys.exact, key)
        for name, each in list(cohorts.by_key.items()):
            if not each.baseline_id:
                each.count(drift.conversations(memory.db, target, name))
        memory.save(target)
    for dropped in cohorts.drop_surplus():
        drift.forget(memory.db, target, cohort=dropped)
        memory.forget(target, state_name(dropped, ""))
        memory.save(target)
    return key, cohort


def enrol(
    memory: Memory, target: Target, key: str, keys: Keys, cohort: Cohort, seen: Observation
) -> None:
    drift.add(memory.db, target, key, keys.exact, seen)
    cohort.conversations[seen.conversation] = cohort.conversations.get(seen.conversation, 0) + 1
    if cohort.answers >= BASELINE_ANSWERS:
        baseline = pin([Observation(**row) for row in drift.listed(memory.db, target, key)])
        states.save(memory.db, replace(target, account=""), state_name(key, "baseline"), baseline)
        drift.forget(memory.db, target, cohort=key)
        cohort.baseline_id, cohort.conversations = uuid.uuid4().hex, {}
        memory.save(target)  # In step with the rows that have gone.


def baseline_of(memory: Memory, target: Target, key: str) -> TrafficBaseline:
    return states.load(
        memory.db, replace(target, account=""), state_name(key, "baseline"), TrafficBaseline
    )

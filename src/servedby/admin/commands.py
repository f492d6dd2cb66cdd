"""What the panel's buttons do."""

import time
from collections.abc import Callable, Mapping
from typing import Any

from servedby.actions import handling
from servedby.actions.steering import resume
from servedby.admin.context import AdminContext, not_found, refusal
from servedby.admin.obstacles import Obstacle, key_obstacle, obstacle_met
from servedby.admin.settings import saved_config
from servedby.admin.standing import allowable
from servedby.admin.target_view import status_of
from servedby.checks.expectations import stop_expecting
from servedby.checks.memory import Memory
from servedby.core.apps import app_name
from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.findings import Incident, Note, Recovery
from servedby.core.lacks import SPANS
from servedby.core.phrases import Language, phrase
from servedby.core.rounds import FORK, Round
from servedby.core.words import PROBE_NAMES, Cause
from servedby.identity.rules import is_one_of
from servedby.probes.schedule.keyring import KeyTrouble
from servedby.probes.schedule.ordering import order_rounds
from servedby.stats.recovery import Episode
from servedby.store import Connection, Store, exchanges, incidents
from servedby.verdicts import acceptance
from servedby.verdicts.ledger import record
from servedby.verdicts.records import incident_record
from servedby.verdicts.status import Status, statuses


def probes_wanted(
    context: AdminContext, given: Mapping[str, Any], language: Language
) -> tuple[list[str], str | None]:
    """The probes' names, and the conversation to fork."""
    probes, conversation, only = context.config.probes, given.get("conversation"), given.get("only")
    if not probes.enabled:
        why = Obstacle.plain("probing_off").record(language)
        raise refusal(
            409, "probing_off", "Probing is off. Turn it on in the settings.", obstacle=why
        )
    if only not in (None, *PROBE_NAMES) or not isinstance(conversation, str | None):
        raise refusal(400, "bad_request", "Give a probe's name as `only`, or a `conversation`.")
    if conversation:
        return [FORK], conversation
    return [only] if only else [name for name in PROBE_NAMES if probes.of(name).enabled], None


async def probe(
    store: Store,
    context: Callable[[], AdminContext],
    target: Target,
    names: list[str],
    conversation: str | None,
) -> tuple[list[Round], Obstacle | None]:
    """The rounds that ran, and what stood in their way. Without rounds, something always did."""
    if target.account == SPANS:
        return [], Obstacle("spans", phrase("spans.lack.wire"))
    known = key_obstacle(context(), target)
    # A rejected key may work again, a client can fork without one, and replicas hold their own.
    may_run = context().holds_key(target) or conversation or context().config.database
    # An app's request may be on its way to us with the key, and an order waits for that.
    if known and known.code != KeyTrouble.NOT_SEEN and not may_run:
        return [], known
    done = [each for _, each in await order_rounds(store, [target], names, conversation)]
    if done:
        return done, obstacle_met(context(), target, done, time.time())
    if not known and not context().holds_key(target):
        return [], Obstacle.plain(KeyTrouble.NOT_SEEN)  # No replica holds it either.
    return [], known or Obstacle.plain("no_context" if conversation else "nothing_run")


def resume_target(
    db: Connection, target_id: int, conversation: object, now: float
) -> dict[str, Any]:
    in_force = status_of(db, target_id, now).steering
    lifted = [
        each for each in in_force if not conversation or each.conversation in (None, conversation)
    ]
    resume(db, lifted, now)
    return {"lifted": len(lifted)}


def accept_target(db: Connection, target_id: int, now: float, app: object = None) -> dict[str, Any]:
    target = status_of(db, target_id, now).record.target
    if app is not None:
        if not isinstance(app, str) or app != app_name(app):
            raise refusal(400, "bad_request", "Give an app's name as `app`.")
        resolved = acceptance.accept_app(db, target.host, target.model, app, now)
        if not resolved and not exchanges.has_app(db, target.host, target.model, app):
            raise not_found("app")
        return {"resolved": len(resolved)}
    return {"resolved": len(acceptance.accept(db, target.host, target.model, now, target.account))}


def allowing(context: AdminContext, status: Status, served: object) -> dict[str, list[str]]:
    """The change of the config that makes this substitute fine. Only one that was seen can be."""
    if served not in [each.named_model for each in allowable(status)]:
        raise refusal(
            409, "not_served", "Give one of the target's `substitutes` as `served_model`."
        )
    requested = status.record.target.model
    try:
        known = saved_config(context).models.allow.get(requested, ())
    except SetupError as error:
        raise refusal(400, "bad_setting", str(error)) from None
    return {f"models.allow.{requested}": list(dict.fromkeys([*known, str(served)]))}


def end_allowed(db: Connection, requested: str, served: str, now: float) -> dict[str, Any]:
    """On every host and account, as the config's entry holds for all of them."""
    memory, resolved = Memory(db), 0
    for status in statuses(db, now):
        target = status.record.target
        for each in allowable(status) if is_one_of(target.model, [requested]) else ():
            if is_one_of(each.named_model or "", [served]):
                memory.own(target, each.detector, Episode).end()
                news = record(db, status.record.id, Recovery(each.detector), now)
                resolved += sum(one.event == "resolved" for one in news)
    memory.save()
    return {"resolved": resolved}


def own_up(db: Connection, incident_id: int, now: float) -> dict[str, Any]:
    incident = _incident(db, incident_id)
    if incident.cause not in (Cause.CLIENT, Cause.INPUT):
        raise refusal(409, "not_yours", "The client did not cause it. Accept it as the baseline.")
    stop_expecting(Memory(db), incident.target)
    incidents.acknowledge(db, incident_id, now)
    for each in incidents.findings_of(db, incident_id):
        if each.cleared_at is None:
            record(db, each.target_id, Recovery(each.finding.detector), now)
    return {"acknowledged": incident_id}


def handle(
    db: Connection,
    incident_id: int,
    deed: str,
    given: Mapping[str, Any],
    now: float,
    language: Language,
) -> dict[str, Any]:
    """`deed` is `ack` or `close`."""
    incident, by, text = _incident(db, incident_id), given.get("by"), given.get("note")
    if not (isinstance(by, str | None) and isinstance(text, str | None)):
        raise refusal(400, "bad_request", "Give `note` and `by` as text.")
    try:
        if deed == "ack":
            handling.acknowledge(db, incident, Note("acknowledged", now, by or None, text or None))
        else:
            handling.close(db, incident, Note("closed", now, by or None, text or None))
    except SetupError as error:
        raise refusal(400, "bad_request", str(error)) from None
    findings = incidents.findings_of(db, incident_id)
    return incident_record(incidents.one(db, incident_id), findings, language)


def _incident(db: Connection, incident_id: int) -> Incident:
    if (incident := incidents.get(db, incident_id)) is None:
        raise not_found("incident")
    return incident

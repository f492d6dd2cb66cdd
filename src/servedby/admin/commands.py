"""What the panel's buttons and settings do."""

from collections.abc import Mapping
from typing import Any

from servedby.actions.delivery import check_desktop
from servedby.actions.steering import resume
from servedby.admin.context import AdminContext, not_found, refusal
from servedby.admin.target_view import status_of
from servedby.checks.expectations import stop_expecting
from servedby.checks.memory import Memory
from servedby.config.editing import get_key, set_keys
from servedby.core.errors import SetupError
from servedby.core.rounds import FORK
from servedby.core.words import PROBE_NAMES, Cause
from servedby.store import Connection, incidents
from servedby.verdicts import acceptance

SETTINGS = (
    "probes.enabled",
    "probes.mode",
    "probes.activity",
    "probes.words.every",
    "probes.canary.every",
    "halt_on_mismatch",
    "notify_desktop",
    "notify_on_ok",
    "hide_titles",
)
"""No others: a key that names a command or an address would hand the machine to this port."""


def settings(context: AdminContext) -> dict[str, Any]:
    config = context.config
    return {
        "values": {key: get_key(config, key) for key in SETTINGS},
        "channels": [{"name": each.name, "to": each.to} for each in config.notify],
        "budget_usd": config.probes.budget.total_usd,
    }


def save_settings(context: AdminContext, changes: Mapping[str, Any]) -> None:
    if not changes.keys() <= set(SETTINGS):
        raise refusal(400, "bad_setting", f"Only these can be set here: {', '.join(SETTINGS)}.")
    try:
        set_keys(context.config_file, changes, check_desktop)
    except SetupError as error:
        raise refusal(400, "bad_setting", str(error)) from None
    context.data_dir.request_reload()


def probes_wanted(context: AdminContext, given: Mapping[str, Any]) -> tuple[list[str], str | None]:
    """The probes' names, and the conversation to fork."""
    probes, conversation, only = context.config.probes, given.get("conversation"), given.get("only")
    if not probes.enabled:
        raise refusal(409, "probing_off", "Probing is off. Turn it on in the settings.")
    if only not in (None, *PROBE_NAMES) or not isinstance(conversation, str | None):
        raise refusal(400, "bad_request", "Give a probe's name as `only`, or a `conversation`.")
    if conversation:
        return [FORK], conversation
    return [only] if only else [name for name in PROBE_NAMES if probes.of(name).enabled], None


def resume_target(
    db: Connection, target_id: int, conversation: object, now: float
) -> dict[str, Any]:
    in_force = status_of(db, target_id, now).steering
    lifted = [
        each for each in in_force if not conversation or each.conversation in (None, conversation)
    ]
    resume(db, lifted, now)
    return {"lifted": len(lifted)}


def accept_target(db: Connection, target_id: int, now: float) -> dict[str, Any]:
    target = status_of(db, target_id, now).record.target
    return {"resolved": len(acceptance.accept(db, target.host, target.model, now, target.account))}


def own_up(db: Connection, incident_id: int, now: float) -> dict[str, Any]:
    if (incident := incidents.get(db, incident_id)) is None:
        raise not_found("incident")
    if incident.cause not in (Cause.CLIENT, Cause.INPUT):
        raise refusal(409, "not_yours", "The client did not cause it. Accept it as the baseline.")
    stop_expecting(Memory(db), incident.target)
    acceptance.acknowledge(db, incident_id, now)
    return {"acknowledged": incident_id}

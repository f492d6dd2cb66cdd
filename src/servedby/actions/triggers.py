"""Whether a configured channel or action is meant for an incident."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from servedby.config.actions import Trigger
from servedby.core.exchange import Target
from servedby.core.findings import Incident
from servedby.identity.rules import is_one_of


def covers(trigger: Trigger, target: Target) -> bool:
    return (
        (not trigger.hosts or any(fnmatchcase(target.host, host) for host in trigger.hosts))
        and (not trigger.models or is_one_of(target.model, trigger.models))
        and (not trigger.accounts or target.account in trigger.accounts)
    )


def own_apps(trigger: Trigger, apps: Iterable[str]) -> list[str]:
    patterns = trigger.apps or ("*",)
    return [app for app in apps if any(fnmatchcase(app, each) for each in patterns)]


def is_set_off(trigger: Trigger, incident: Incident) -> bool:
    return (
        covers(trigger, incident.target)
        and incident.severity.rank >= trigger.min_severity.rank
        and (not trigger.kinds or incident.kind in trigger.kinds)
        and (not trigger.apps or bool(own_apps(trigger, incident.apps)))
    )

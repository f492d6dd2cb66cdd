"""What a halt or reroute covers, and what ends it. Pure.

It lasts while a finding that calls for it stands, and a finding ends only when its own detector
sees it end, or the user accepts it. So good news from another detector lifts nothing.
"""

from collections.abc import Sequence

from servedby.config.actions import Action
from servedby.core.findings import Finding
from servedby.core.words import Cause, Identity, Verdict
from servedby.verdicts.judge import Group, judge

type Scope = str | None
"""A conversation, or None for the whole target."""


def scopes_to_begin(action: Action, findings: Sequence[Finding]) -> set[Scope]:
    """`findings` are the standing ones of an incident."""
    if judge(findings).verdict is Verdict.UPGRADED:
        return set()
    scopes: set[Scope] = set()
    for cause in _causes(action, findings):
        if not _is_narrow(action, cause):
            scopes.add(None)
        elif cause.conversation:  # Only a conversation that names itself can be told apart.
            scopes.add(cause.conversation)

    def is_grave(scope: Scope) -> bool:
        own = tuple(each for each in findings if scope is None or each.concerns(scope))
        return Group(own).severity.rank >= action.min_severity.rank

    return set(filter(is_grave, {None} if None in scopes else scopes))


def goes_on(action: Action, findings: Sequence[Finding], scope: Scope) -> bool:
    """A finding names only its latest conversation, so those before it stay halted too."""
    return any(
        cause.concerns(scope) if scope else not _is_narrow(action, cause)
        for cause in _causes(action, findings)
    )


def _causes(action: Action, findings: Sequence[Finding]) -> list[Finding]:
    """By the findings' own kinds: drift, which only withheld traffic could end, prolongs none."""
    return [
        each
        for each in findings
        if each.cause is Cause.UPSTREAM and each.direction is not Identity.UPGRADED
        if (not action.kinds or each.kind in action.kinds)
    ]


def _is_narrow(action: Action, cause: Finding) -> bool:
    return action.scope == "conversation" or cause.is_confined

"""Was that you? Reports what the requests themselves changed, so the upstream is not blamed."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from servedby.checks.base import ParsedExchange
from servedby.checks.memory import Memory
from servedby.checks.threads import Change, Settings, differences
from servedby.core.findings import Finding, Signal
from servedby.core.phrases import phrase
from servedby.core.recent import remember
from servedby.core.times import DAY_S, iso
from servedby.core.words import Cause, Kind

# How often a value must be used, before and after, for one to have replaced the other. The
# system prompt is counted in conversations, since an agent's may differ in each.
_USES_TO_SETTLE = {"client": 3, "effort": 5, "system prompt": 5}
_MAX_COEXISTING = 16
_MAX_PROGRAMS = 8
_MAX_REPORTED = 64
_NEXT_OUTAGE_S = 900.0
_MAX_SWITCHES_A_DAY = 20
"""A client with more of them switches by design, and further notes would only bury other news."""


@dataclass(slots=True)
class _Run:
    settings: dict[str, str | None] = field(default_factory=dict)
    """Those of its latest request."""
    uses: int = 0
    conversation: str = ""


@dataclass(slots=True)
class _Succession:
    """Tells a value that replaces another from values that are used side by side."""

    current: _Run = field(default_factory=_Run)
    rival: _Run | None = None
    coexisting: list[str | None] = field(default_factory=list)

    def see(self, name: str, settings: Settings, conversation: str) -> Settings | None:
        """Return the earlier settings if this request completes a replacement."""
        value = settings[name]
        if not self.current.uses or value == self.current.settings[name]:
            # Old and new versions overlap during a rollout, and the old one still ends.
            if self.rival and name != "client":
                self.coexisting = [*self.coexisting[-_MAX_COEXISTING:], self.rival.settings[name]]
            self.rival, run = None, self.current
        elif value in self.coexisting:
            return None
        else:
            is_same_rival = self.rival and self.rival.settings[name] == value
            run = self.rival = self.rival if self.rival and is_same_rival else _Run()
        run.uses += name != "system prompt" or conversation != run.conversation
        run.uses = min(run.uses, _USES_TO_SETTLE[name])
        run.settings, run.conversation = settings, conversation
        if run is self.current or run.uses < _USES_TO_SETTLE[name]:
            return None
        replaced, self.current, self.rival = self.current, run, None
        return Settings(replaced.settings) if replaced.uses >= _USES_TO_SETTLE[name] else None


@dataclass(slots=True)
class _Programs:
    by_name: dict[str, dict[str, _Succession]] = field(default_factory=dict)


@dataclass(slots=True)
class _Reported:
    times: dict[str, float] = field(default_factory=dict)
    switches: dict[str, float] = field(default_factory=dict)
    """The last day's notes of a switch of model, by conversation and move."""

    def is_new_switch(self, conversation: str, change: Change, now: float) -> bool:
        """A model is chosen for one conversation, so each has its own note."""
        if "model" not in change.moves:
            return False
        self.switches = {key: at for key, at in self.switches.items() if abs(now - at) <= DAY_S}
        key = f"{conversation} {change.moves['model']}"
        if key in self.switches or len(self.switches) >= _MAX_SWITCHES_A_DAY:
            return False
        self.switches[key] = now
        return True


def check_client_changes(seen: ParsedExchange, memory: Memory) -> Iterator[Signal]:
    if seen.lineage.is_side_task:
        return
    for change in filter(None, (seen.lineage.change, _change_across_conversations(seen, memory))):
        # One change shows in every open conversation, and in each of its settings.
        reported = memory.of_account(seen.target.host, seen.target.account, "changes", _Reported)
        # A fallback is news even if the user made the same move, and again in each outage.
        prefix, quiet_s = ("fallback ", _NEXT_OUTAGE_S) if change.fallback else ("", DAY_S)
        keys = [f"{prefix}{name} {move}" for name, move in change.moves.items()]
        now = seen.exchange.time
        is_new_here = reported.is_new_switch(seen.lineage.conversation, change, now)
        if any(abs(now - reported.times.get(key, 0)) > quiet_s for key in keys):
            yield _finding(seen, change)
        elif is_new_here:
            # Only a note: a fallback in this outage has had its warning.
            yield replace(_finding(seen, change), named_model=None)
        for key in keys:
            remember(reported.times, key, now, _MAX_REPORTED)


def _change_across_conversations(seen: ParsedExchange, memory: Memory) -> Change | None:
    request, programs = seen.reading.request, memory.own(seen.target, "programs", _Programs).by_name
    program = f"{seen.reading.client.name} {request.has_tools}"
    if seen.reading.span:  # All services share one account, and may share an instrumentation.
        program += f" {seen.exchange.app} {bool(request.turns)}"
    successions = remember(programs, program, programs.get(program, {}), _MAX_PROGRAMS)
    settings = Settings.of(seen.reading)
    moves: dict[str, tuple[str | None, str | None]] = {}
    for name in _USES_TO_SETTLE.keys() & settings.keys():
        succession = successions.get(name) or successions.setdefault(name, _Succession())
        if earlier := succession.see(name, settings, seen.lineage.conversation):
            moves |= differences(earlier, settings)
    return Change(moves) if moves else None


def _finding(seen: ParsedExchange, change: Change) -> Finding:
    errors = [
        {
            "time": iso(each.time),
            "model": each.target.model,
            "status": each.status,
            "error": each.error,
            "request_id": each.request_id,
        }
        for each in change.errors
    ]
    return seen.finding(
        "client_change",
        Kind.REQUEST_CHANGED,
        phrase("client.changed", changes=change.moves, errors_before=errors),
        cause=Cause.CLIENT,
        named_model=change.fallback,
        conversation=seen.lineage.conversation,
        is_event=True,
    )

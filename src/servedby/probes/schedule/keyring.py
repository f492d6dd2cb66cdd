"""Which targets may be probed, and with which key. Keys live here, in memory, and nowhere else."""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from enum import StrEnum

from servedby.config import Config
from servedby.config.hosts import KnownHosts
from servedby.config.probes import Probes
from servedby.core.exchange import Exchange, Target
from servedby.core.hashing import Hasher
from servedby.core.recent import remember
from servedby.core.words import Outcome
from servedby.dialects.reading import Reading
from servedby.probes.schedule.lenders import IDLE_LIMIT_S, Lenders
from servedby.upstream.answers import is_key_rejected
from servedby.upstream.borrowing import borrowed_route, is_a_plans_url, is_on_a_plan
from servedby.upstream.forks import ForkRoute, fork_of
from servedby.upstream.routes import ApiRoute, Route
from servedby.upstream.senders import CodexRoute

_MAX_BORROWED_ROUTES = 100
_MAX_CONVERSATIONS = 64
_MAX_CONTEXT_BYTES = 128 * 2**20
_MAX_TROUBLES = 1000


class KeyTrouble(StrEnum):
    """Why a target has no key to be probed with."""

    NOT_SEEN = "not_seen"
    NOT_LENT = "not_lent"
    NOT_BORROWABLE = "not_borrowable"
    PLAN = "plan"
    REJECTED = "rejected"


@dataclass(frozen=True, slots=True)
class Conversation:
    """One that can be forked."""

    latest: Exchange
    fork: ForkRoute | CodexRoute

    @property
    def control(self) -> Route:
        """As like the fork as can be, without being that conversation."""
        if isinstance(self.fork, CodexRoute):
            return replace(self.fork, thread_id=None, context_tokens=0)
        return self.fork.anonymous()

    @property
    def size_bytes(self) -> int:
        return sum(map(len, self.fork.context)) if isinstance(self.fork, ForkRoute) else 0


class Keyring:
    def __init__(
        self, hasher: Hasher, lenders: dict[str, str], on_new_lender: Callable[[str, str], None]
    ) -> None:
        """`lenders` maps each host to a hash of the credentials that were seen there first."""
        self._settings, self._hosts = Probes(), KnownHosts()
        self._hasher = hasher
        self._configured: dict[Target, Route] = {}
        self._lenders = Lenders(lenders, on_new_lender)
        self._borrowed: dict[Target, tuple[ApiRoute, float]] = {}
        self._conversations: dict[str, Conversation] = {}
        self._bytes_at_most = 0
        """Of their contexts. It is made exact only when it passes the limit."""
        self._troubles: dict[Target, KeyTrouble] = {}
        self._lock = threading.Lock()
        self.withheld: set[Target] = set()
        """Halted or rerouted: they look idle, and only probes can show their recovery."""
        self.on_plans: set[Target] = set()
        """Their keys are subscriptions, and so they go unprobed."""
        self.on_logins: set[Target] = set()
        """They sign in by other means than a key, and so they go unprobed too."""

    def configure(self, config: Config, configured: Iterable[Route]) -> None:
        """Keys that the new settings do not allow are forgotten."""
        with self._lock:
            self._settings, self._hosts = config.probes, KnownHosts(config.hosts)
            self._configured = {route.target: route for route in configured}
            self._borrowed = {
                target: (route, time)
                for target, (route, time) in self._borrowed.items()
                if not is_a_plans_url(route.base_url, self._hosts.at(target.host))
                if config.probes.enabled and self._may_borrow(route, time)
            }
            usable = self._borrowed.keys() | self._configured.keys()
            self._conversations = {
                name: each
                for name, each in self._conversations.items()
                if each.latest.target in usable
            }

    def offer(self, reading: Reading) -> None:
        exchange = reading.exchange
        if reading.capture.rerouted_from:  # Its key is a fallback's.
            return
        if is_key_rejected(reading):
            self.note_rejected(exchange.target)
        # A mistyped key must not take the first one's place.
        if exchange.outcome is not Outcome.OK:
            return
        route = borrowed_route(reading, host := self._hosts.at(exchange.target.host))
        with self._lock:
            if (
                not route
                and is_on_a_plan(reading, host)
                and len(self.on_plans) < _MAX_BORROWED_ROUTES
            ):
                self.on_plans.add(exchange.target)
            if not reading.credential.borrowable and len(self.on_logins) < _MAX_BORROWED_ROUTES:
                self.on_logins.add(exchange.target)
            trouble = KeyTrouble.NOT_LENT if route else KeyTrouble.NOT_BORROWABLE
            remember(self._troubles, exchange.target, trouble, _MAX_TROUBLES)
            if route and self._may_borrow(route, exchange.time):
                del self._troubles[exchange.target]
                self._borrow(route, exchange.time)
                self._keep(Conversation(reading.exchange, fork_of(reading, route)))
            elif conversation := self._through_codex(reading):
                self._keep(conversation)

    def note_rejected(self, target: Target) -> None:
        """The upstream no longer knows this target's key."""
        with self._lock:
            remember(self._troubles, target, KeyTrouble.REJECTED, _MAX_TROUBLES)
            if borrowed := self._borrowed.get(target):
                self._lenders.note_rejected(target.host, self._hasher(borrowed[0].credentials))

    def note_accepted(self, target: Target) -> None:
        """The upstream has answered a probe with this target's key."""
        with self._lock:
            self._troubles.pop(target, None)

    def trouble(self, target: Target, now: float) -> KeyTrouble | None:
        """None if it can be probed."""
        if (known := self._troubles.get(target)) is KeyTrouble.REJECTED:
            return known
        if target in self.routes(now):
            return None
        if target in self.on_plans:
            return KeyTrouble.PLAN
        if known is KeyTrouble.NOT_LENT and target.account in self._settings.borrow_accounts:
            return KeyTrouble.NOT_SEEN  # It has been listed since.
        return known or KeyTrouble.NOT_SEEN

    def routes(self, now: float) -> dict[Target, Route]:
        """The configured targets, and the borrowed ones that an app used lately."""
        with self._lock:
            self._borrowed = {
                target: entry
                for target, entry in self._borrowed.items()
                if now - entry[1] < IDLE_LIMIT_S or target in self.withheld
                if not self._lenders.is_replaced(target.host, self._hasher(entry[0].credentials))
            }
            return {target: entry[0] for target, entry in self._borrowed.items()} | self._configured

    def conversations(self) -> dict[str, Conversation]:
        """The most recently active last."""
        with self._lock:
            return dict(self._conversations)

    def _may_borrow(self, route: ApiRoute, time: float) -> bool:
        target = route.target
        if target.account in self._settings.borrow_accounts or target in self._configured:
            return True
        has_own_key = any(
            (t.host, t.model) == (target.host, target.model) for t in self._configured
        )
        if has_own_key or not self._settings.borrow_keys:
            return False
        return self._lenders.lends(target.host, self._hasher(route.credentials), time)

    def _borrow(self, route: ApiRoute, time: float) -> None:
        # A target keeps its first route: another dialect would need another baseline.
        if known := self._borrowed.get(route.target):
            first = known[0] if known[0].pin == route.pin else replace(known[0], pin=route.pin)
            self._borrowed[route.target] = first, time
        elif len(self._borrowed) < _MAX_BORROWED_ROUTES:
            self._borrowed[route.target] = route, time

    def _through_codex(self, reading: Reading) -> Conversation | None:
        exchange, client = reading.exchange, reading.client
        codex = next((r for r in self._configured.values() if isinstance(r, CodexRoute)), None)
        if not (codex and client.conversation_id and "codex" in (client.name or "").lower()):
            return None
        fork = replace(
            codex,
            target=exchange.target,
            effort=exchange.requested_effort or "low",
            thread_id=client.conversation_id,
            context_tokens=exchange.usage.input_tokens or 0,
        )
        return Conversation(exchange, fork)

    def _keep(self, conversation: Conversation) -> None:
        kept, latest = self._conversations, conversation.latest
        known = kept.get(latest.conversation or "")
        # A side task shares its conversation's id, and has less of its context.
        if (
            known
            and known.latest.target != latest.target
            and known.size_bytes > conversation.size_bytes
        ):
            return
        remember(kept, latest.conversation or "", conversation, _MAX_CONVERSATIONS)
        self._bytes_at_most += conversation.size_bytes
        while self._bytes_at_most > _MAX_CONTEXT_BYTES:
            self._bytes_at_most = sum(each.size_bytes for each in kept.values())
            if self._bytes_at_most > _MAX_CONTEXT_BYTES:
                del kept[next(iter(kept))]

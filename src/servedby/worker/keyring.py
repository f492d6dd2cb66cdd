"""Which targets may be probed, and with which key. Keys live here, in memory, and nowhere else."""

import threading
from collections.abc import Callable, Iterable

from servedby.config.schema import Probes
from servedby.core.exchange import Target
from servedby.core.times import DAY_S
from servedby.core.words import Outcome
from servedby.dialects.credentials import NO_ACCOUNT
from servedby.dialects.reading import Reading
from servedby.upstream.routes import Route, borrowed_route

_MAX_BORROWED_ROUTES = 100
_IDLE_LIMIT_S = DAY_S


class Keyring:
    def __init__(
        self,
        settings: Probes,
        configured: Iterable[Route],
        lenders: dict[str, str],
        on_new_lender: Callable[[str, str], None],
    ) -> None:
        """`lenders` maps each host to the account whose key was seen there first."""
        self._settings = settings
        self._configured = {route.target: route for route in configured}
        self._configured_models = {(each.host, each.model) for each in self._configured}
        self._lenders = dict(lenders)
        self._on_new_lender = on_new_lender
        self._borrowed: dict[Target, tuple[Route, float]] = {}
        self._lock = threading.Lock()

    def offer(self, reading: Reading) -> None:
        # Only a request that worked: a mistyped key must not take the first one's place.
        if reading.exchange.outcome is not Outcome.OK:
            return
        route = borrowed_route(reading)
        if route is None or not self._may_borrow(route.target):
            return
        with self._lock:
            # A target keeps its first route: another dialect or path would need another baseline.
            if route.target in self._borrowed:
                route = self._borrowed[route.target][0]
            elif len(self._borrowed) >= _MAX_BORROWED_ROUTES:
                return
            self._borrowed[route.target] = route, reading.exchange.time

    def routes(self, now: float) -> dict[Target, Route]:
        """The configured targets, and the borrowed ones that an app used lately."""
        with self._lock:
            self._borrowed = {
                target: entry
                for target, entry in self._borrowed.items()
                if now - entry[1] < _IDLE_LIMIT_S
            }
            return {target: entry[0] for target, entry in self._borrowed.items()} | self._configured

    def _may_borrow(self, target: Target) -> bool:
        if target.account in self._settings.borrow_accounts:
            return True
        if not self._settings.borrow_keys or (target.host, target.model) in self._configured_models:
            return False
        if target.account == NO_ACCOUNT:
            return True
        if target.host not in self._lenders:
            self._lenders[target.host] = target.account
            self._on_new_lender(target.host, target.account)
        return self._lenders[target.host] == target.account

"""This process's leases. Of the replicas that hold a target's key, only one probes it."""

import time
import uuid
from dataclasses import dataclass, field

from servedby.core.exchange import Target
from servedby.store import Store, leases, locks

_RENEW_S = leases.LEASE_S / 5


@dataclass(slots=True)
class Leases:
    store: Store
    holder: str = field(default_factory=lambda: uuid.uuid4().hex)
    held: set[Target] = field(default_factory=set)
    _wanted: set[Target] = field(default_factory=set)
    _renewed_at: float = 0.0

    def is_due(self, wanted: set[Target]) -> bool:
        is_old = bool(wanted) and time.monotonic() - self._renewed_at > _RENEW_S
        return is_old or wanted != self._wanted

    def renew(self, wanted: set[Target]) -> None:
        if self.is_due(wanted):
            with self.store.write([locks.LEASES]) as db:
                self.held = leases.renew(db, self.holder, wanted, time.time())
            self._wanted, self._renewed_at = wanted, time.monotonic()

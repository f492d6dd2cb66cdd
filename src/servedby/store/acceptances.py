"""When the user last accepted a change of a model, and on which accounts they did not."""

import time
from dataclasses import dataclass, field

from sqlalchemy import Connection

from servedby.core.exchange import Target
from servedby.core.times import DAY_S
from servedby.store import incidents, states

STATE = "acceptance"


@dataclass(slots=True)
class Acceptance:
    at: float = 0.0
    open_incidents: dict[str, list[int]] = field(default_factory=dict)
    """Of the accounts whose change was not accepted."""
    waiting: list[str] = field(default_factory=list)
    """Accepted accounts may have changed in different ways, so for a day only one teaches."""

    def leaves_out(self, db: Connection, target: Target) -> bool:
        """A new baseline that learnt from such an account would make its change the normal."""
        if target.account in self.waiting and abs(time.time() - self.at) < DAY_S:
            return True
        own = self.open_incidents.get(target.account)
        return bool(own and incidents.is_any_open(db, own))


def put(db: Connection, host: str, model: str, acceptance: Acceptance) -> None:
    states.save(db, Target(host, model, ""), STATE, acceptance)


def get(db: Connection, target: Target) -> Acceptance:
    return states.load(db, Target(target.host, target.model, ""), STATE, Acceptance)


def times(db: Connection) -> dict[tuple[str, str], float]:
    everything = states.of_all(db, STATE, Acceptance)
    return {(owner.host, owner.model): each.at for owner, each in everything.items()}

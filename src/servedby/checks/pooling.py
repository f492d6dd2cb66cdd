"""States that the workers of all hosts add to. Each works on a copy, and merges it when it saves.

To hold such a state's scope for a whole batch would make those workers take turns.
"""

from copy import copy
from dataclasses import dataclass
from typing import Any, Protocol, Self

from servedby.core.exchange import Target
from servedby.store import Connection, locks, states


class Mergeable(Protocol):
    def __copy__(self) -> Self: ...

    def merged(self, base: Self, theirs: Self) -> Self:
        """With our changes and theirs. Both began as `base`."""
        ...


@dataclass(slots=True)
class _Copy:
    state: Any
    base: Any
    stamp: int | None


class Pool:
    def __init__(self) -> None:
        self._copies: dict[tuple[Target, str], _Copy] = {}
        self._in_use: set[tuple[Target, str]] = set()

    def __len__(self) -> int:
        return len(self._copies)

    def get[T: Mergeable](self, db: Connection, owner: Target, name: str, shape: type[T]) -> T:
        if (key := (owner, name)) not in self._in_use:
            # The stamp first: if a write comes between the two, it only causes a needless merge.
            stamp = states.stamp_of(db, owner, name)
            if key not in self._copies or self._copies[key].stamp != stamp:
                state = states.load(db, owner, name, shape)
                self._copies[key] = _Copy(state, copy(state), stamp)
            self._in_use.add(key)
        kept: T = self._copies[key].state
        return kept

    def save(self, db: Connection) -> None:
        for owner, name in sorted(self._in_use, key=lambda key: locks.of_target(key[0])):
            own = self._copies[owner, name]
            if states.encoded(state := own.state) == states.encoded(own.base):
                continue
            locks.hold(db, locks.of_target(owner))
            if states.stamp_of(db, owner, name) != own.stamp:
                state = state.merged(own.base, states.load(db, owner, name, type(state)))
            stamp = states.save_stamped(db, [(owner, name, state)])
            self._copies[owner, name] = _Copy(state, copy(state), stamp)
        self._in_use.clear()

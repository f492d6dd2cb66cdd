"""What checks remember: loaded on demand, and saved with the findings that it led to."""

from dataclasses import dataclass
from typing import Any

from servedby.core.exchange import Target
from servedby.store import Connection, states


@dataclass(slots=True)
class _Loaded:
    state: Any
    as_stored: bytes


class Memory:
    def __init__(self, db: Connection) -> None:
        self.db = db
        self._loaded: dict[tuple[Target, str], _Loaded] = {}

    def own[T](self, target: Target, name: str, shape: type[T]) -> T:
        if (loaded := self._loaded.get((target, name))) is None:
            state = states.load(self.db, target, name, shape)
            loaded = self._loaded[target, name] = _Loaded(state, states.encoded(state))
        kept: T = loaded.state
        return kept

    def shared[T](self, target: Target, name: str, shape: type[T]) -> T:
        """One state for all accounts of a host and model, as baselines are."""
        return self.own(Target(target.host, target.model, ""), name, shape)

    def of_account[T](self, host: str, account: str, name: str, shape: type[T]) -> T:
        """One state for all models that an account uses at a host."""
        return self.own(Target(host, "*", account), name, shape)

    def forget(self, target: Target, prefix: str) -> None:
        """On every account of the target's host and model."""
        states.forget(self.db, target.host, target.model, prefix)
        self._loaded = {
            (owner, name): loaded
            for (owner, name), loaded in self._loaded.items()
            if (owner.host, owner.model) != (target.host, target.model)
            or not name.startswith(prefix)
        }

    def save(self) -> None:
        for (owner, name), loaded in self._loaded.items():
            if states.encoded(loaded.state) != loaded.as_stored:
                states.save(self.db, owner, name, loaded.state)

"""What checks remember. It is loaded on demand, and kept from one batch to the next.

Saving every state with every batch would cost more than the checks do. So a state that has led to
a finding is saved with it, and the others when the owner of this memory says so.
"""

from dataclasses import dataclass
from typing import Any

from servedby.core.exchange import Target
from servedby.store import Connection, acceptances, states
from servedby.store.acceptances import Acceptance

_MAX_MODELS = 2000
_MAX_STATES_OF_A_MODEL = 20_000
_ALL_MODELS = "*"
_TRANSACTIONS_OF_CAUTION = 100

type _Model = tuple[str, str]
type _Name = tuple[str, str]
"""An account, and the name of one of its states."""


@dataclass(slots=True)
class _Loaded:
    state: Any
    stored_hash: int
    is_touched: bool = True


class Memory:
    def __init__(self, db: Connection) -> None:
        self.db = db
        self._by_model: dict[_Model, dict[_Name, _Loaded]] = {}
        self._touched: set[_Model] = set()
        self._seen_stamp = states.latest_stamp(db)
        self._contested: dict[_Model, int] = {}
        """For how many more transactions."""

    @property
    def is_full(self) -> bool:
        return len(self._by_model) > _MAX_MODELS or any(
            len(self._by_model[model]) > _MAX_STATES_OF_A_MODEL for model in self._touched
        )

    def resume(self, db: Connection) -> None:
        """Go on in a new transaction. What others have written since takes the place of ours."""
        self.db = db
        self._contested = {model: left - 1 for model, left in self._contested.items() if left}
        for owner, name, stamp in states.changed_since(db, self._seen_stamp):
            if (model := (owner.host, owner.model)) in self._by_model:
                self._contested[model] = _TRANSACTIONS_OF_CAUTION
            self._seen_stamp = max(self._seen_stamp, stamp)
            if name == states.FORGOTTEN:
                self._drop(owner, "")
            else:
                self._by_model.get(model, {}).pop((owner.account, name), None)

    def contested(self) -> set[Target]:
        """Another process writes their states too, and would overwrite what we hold back."""
        return {Target(*model, "") for model in self._contested}

    def own[T](self, target: Target, name: str, shape: type[T]) -> T:
        return self._get((target.host, target.model), (target.account, name), shape)

    def shared[T](self, target: Target, name: str, shape: type[T]) -> T:
        """One state for all accounts of a host and model, as baselines are."""
        return self._get((target.host, target.model), ("", name), shape)

    def of_account[T](self, host: str, account: str, name: str, shape: type[T]) -> T:
        """One state for all models that an account uses at a host."""
        return self._get((host, _ALL_MODELS), (account, name), shape)

    def is_left_out(self, target: Target) -> bool:
        """Whether the shared baselines must not learn from this account."""
        return self.shared(target, acceptances.STATE, Acceptance).leaves_out(self.db, target)

    def forget(self, target: Target, prefix: str) -> None:
        """On every account of the target's host and model."""
        self._seen_stamp = states.forget(
            self.db, target.host, target.model, unless=lambda _, name: not name.startswith(prefix)
        )
        self._drop(target, prefix)

    def reset(self, target: Target, *names: str) -> None:
        """These states of the account become as new."""
        self._seen_stamp = states.save_stamped(self.db, [(target, name, {}) for name in names])
        for name in names:
            self._by_model.get((target.host, target.model), {}).pop((target.account, name), None)

    def save(self, *only: Target) -> None:
        """All that has changed, or only what concerns these targets."""
        concerned = {(t.host, model) for t in only for model in (t.model, _ALL_MODELS)}
        models = self._touched & concerned if only else set(self._touched)
        changed = []
        for model in models:
            for (account, name), loaded in self._by_model[model].items():
                if loaded.is_touched and (now := _hash(loaded.state)) != loaded.stored_hash:
                    changed.append((Target(*model, account), name, loaded.state))
                    loaded.stored_hash = now
                loaded.is_touched = False
        self._touched -= models
        if changed:
            self._seen_stamp = states.save_stamped(self.db, changed)

    def _get[T](self, model: _Model, name: _Name, shape: type[T]) -> T:
        self._touched.add(model)
        try:
            loaded = self._by_model[model][name]
        except KeyError:
            state = states.load(self.db, Target(*model, name[0]), name[1], shape)
            loaded = self._by_model.setdefault(model, {})[name] = _Loaded(state, _hash(state))
        loaded.is_touched = True
        kept: T = loaded.state
        return kept

    def _drop(self, target: Target, prefix: str) -> None:
        own = self._by_model.get((target.host, target.model), {})
        for name in [name for name in own if name[1].startswith(prefix)]:
            del own[name]


def _hash(state: object) -> int:
    return hash(states.encoded(state))

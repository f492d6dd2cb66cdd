"""What checks remember. It is loaded on demand, and kept from one batch to the next.

Saving every state with every batch would cost more than the checks do. So a state that has led to
a finding is saved with it, and the others when the owner of this memory says so.

Where writes are divided, a model's states are used only while its scope is held, and all must be
saved before the transaction ends.
"""

from dataclasses import dataclass
from typing import Any

from servedby.checks.drift.forming import Forming
from servedby.checks.pooling import Mergeable, Pool
from servedby.core.exchange import EVERY, Target
from servedby.store import Connection, acceptances, locks, states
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
        self._pool = Pool()
        self._seen_stamps: dict[_Model, int] = {}
        self._current: set[_Model] = set()
        """The models that nobody else can write in this transaction, and that are up to date."""
        self._contested: dict[_Model, int] = {}
        """For how many more transactions."""
        self.forming = Forming()

    @property
    def is_full(self) -> bool:
        return len(self._by_model) + len(self._pool) > _MAX_MODELS or any(
            len(self._by_model[model]) > _MAX_STATES_OF_A_MODEL for model in self._touched
        )

    def resume(self, db: Connection) -> None:
        """Go on in a new transaction. What others have written since takes the place of ours."""
        self.db = db
        self._contested = {model: left - 1 for model, left in self._contested.items() if left}
        self._current, models = set(), set(self._seen_stamps)
        if (held := locks.held(db)) is not None:
            models &= {(each.host, each.model) for each in held}
        if models:
            self._catch_up(models, are_all=held is None)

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

    def of_all_hosts[T: Mergeable](self, model: str, name: str, shape: type[T]) -> T:
        """One state for a model, wherever it is served."""
        owner = Target(EVERY, model, "")
        if locks.held(self.db) is None:
            return self.own(owner, name, shape)
        return self._pool.get(self.db, owner, name, shape)

    def is_left_out(self, target: Target) -> bool:
        """Whether the shared baselines must not learn from this account."""
        return self.shared(target, acceptances.STATE, Acceptance).leaves_out(self.db, target)

    def forget(self, target: Target, prefix: str) -> None:
        """On every account of the target's host and model."""
        self._enter((target.host, target.model))
        stamp = states.forget(
            self.db, target.host, target.model, unless=lambda _, name: not name.startswith(prefix)
        )
        self._seen_stamps |= dict.fromkeys(self._current, stamp)
        self._drop(target, prefix)

    def reset(self, target: Target, *names: str) -> None:
        """These states of the account become as new."""
        self._enter((target.host, target.model))
        stamp = states.save_stamped(self.db, [(target, name, {}) for name in names])
        self._seen_stamps |= dict.fromkeys(self._current, stamp)
        for name in names:
            self._by_model.get((target.host, target.model), {}).pop((target.account, name), None)

    def save(self, *only: Target) -> None:
        """All that has changed, or only what concerns these targets."""
        concerned = {(t.host, model) for t in only for model in (t.model, _ALL_MODELS)}
        models = self._touched & concerned if only else set(self._touched)
        changed = []
        for model in models:
            for (account, name), loaded in self._by_model[model].items():
                data = states.encoded(loaded.state) if loaded.is_touched else None
                if data and hash(data) != loaded.stored_hash:
                    changed.append((Target(*model, account), name, states.as_it_is(data)))
                    loaded.stored_hash = hash(data)
                loaded.is_touched = False
        self._touched -= models
        if changed:
            stamp = states.save_stamped(self.db, changed)
            self._seen_stamps |= dict.fromkeys(self._current, stamp)
        if not only:
            self._pool.save(self.db)

    def _enter(self, model: _Model) -> None:
        locks.hold(self.db, locks.of_model(*model))
        if model not in self._seen_stamps:
            self._seen_stamps[model] = states.latest_stamp(self.db)
            self._current.add(model)
        elif model not in self._current:
            self._catch_up({model})

    def _catch_up(self, models: set[_Model], *, are_all: bool = False) -> None:
        seen = [self._seen_stamps[model] for model in models]
        changed = states.changed_since(self.db, min(seen), None if are_all else models)
        for owner, name, stamp in changed:
            model = (owner.host, owner.model)
            if model not in models or stamp <= self._seen_stamps[model]:
                continue
            self._contested[model] = _TRANSACTIONS_OF_CAUTION
            if name == states.FORGOTTEN:
                self._drop(owner, "")
            else:
                self._by_model.get(model, {}).pop((owner.account, name), None)
        # Whoever writes these models next will see all those stamps, and choose a higher one.
        self._seen_stamps |= dict.fromkeys(models, max(seen + [each[2] for each in changed]))
        self._current |= models

    def _get[T](self, model: _Model, name: _Name, shape: type[T]) -> T:
        if model not in self._touched or model not in self._current:
            self._enter(model)
            self._touched.add(model)
        try:
            loaded = self._by_model[model][name]
        except KeyError:
            state = states.load(self.db, Target(*model, name[0]), name[1], shape)
            loaded = _Loaded(state, hash(states.encoded(state)))
            self._by_model.setdefault(model, {})[name] = loaded
        loaded.is_touched = True
        kept: T = loaded.state
        return kept

    def _drop(self, target: Target, prefix: str) -> None:
        own = self._by_model.get((target.host, target.model), {})
        for name in [name for name in own if name[1].startswith(prefix)]:
            del own[name]

"""What a patch is, and how it is put in and taken out again."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import Any

_INHERITED = object()


@dataclass(frozen=True, slots=True)
class Patch:
    name: str
    """Also the name of its module, which is imported late because the import may fail."""
    reason: str
    """What happens without it."""
    is_fix: bool = False
    """Whether it fixes a protocol. Only those go into a stock mitmproxy."""
    needs: tuple[str, ...] = ()


class MisfitError(Exception):
    """Its message is ours, and quotes no traffic."""


def require(is_met: object, otherwise: str) -> None:
    if not is_met:
        raise MisfitError(otherwise)


class Applied:
    """A patch in force. An error inside `with patch:` goes no further, and takes the patch out."""

    def __init__(self, step_aside: Callable[[Exception], None]) -> None:
        self.step_aside = step_aside
        self._originals: list[tuple[Any, str, Any]] = []

    def replace(self, owner: Any, name: str, new: Any) -> None:
        """A name that is gone is no longer called, so to set it would do nothing."""
        inspect.getattr_static(owner, name)
        self._set(owner, name, new)

    def add(self, owner: Any, name: str, new: Any) -> None:
        require(not hasattr(owner, name), f"mitmproxy now has its own {name}")
        self._set(owner, name, new)

    def _set(self, owner: Any, name: str, new: Any) -> None:
        self._originals.append((owner, name, vars(owner).get(name, _INHERITED)))
        setattr(owner, name, new)

    @property
    def is_in_force(self) -> bool:
        """For what it has put on an instance, which `undo` does not reach."""
        return bool(self._originals)

    @property
    def places(self) -> set[tuple[Any, str]]:
        return {(owner, name) for owner, name, _ in self._originals}

    def undo(self) -> None:
        while self._originals:
            owner, name, original = self._originals.pop()
            if original is _INHERITED:
                delattr(owner, name)
            else:
                setattr(owner, name, original)

    def __enter__(self) -> None:
        pass

    def __exit__(self, _: object, error: BaseException | None, __: TracebackType | None) -> bool:
        if isinstance(error, Exception):
            self.step_aside(error)
        return isinstance(error, Exception)

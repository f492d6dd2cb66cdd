"""A long list of messages, in runs that later requests repeat and that are worked on once."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from itertools import chain
from typing import Any


@dataclass(slots=True, eq=False, repr=False)
class Run:
    """Messages in a row. Requests share it, so nothing that it holds or gives may be changed."""

    data: bytes
    messages: list[Any] = field(default_factory=list)
    is_shared: bool = False
    _results: dict[Callable[..., Any], tuple[object, Any]] = field(default_factory=dict)

    @property
    def cost_bytes(self) -> int:
        """Of holding one more request with it. Each has its own lists of the messages."""
        return len(self.data) // 8 if self.is_shared else len(self.data)

    def recall[*A, T](self, work: Callable[["Run", *A], T], *arguments: *A) -> T:
        """`work(self, *arguments)`, which is done again only if the arguments have changed."""
        known = self._results.get(work)
        if known is None or known[0] != arguments:
            known = self._results[work] = arguments, work(self, *arguments)
        result: T = known[1]
        return result


class Messages(list[Any]):
    """The list as it was sent, which also knows its runs."""

    def __init__(self, runs: list[Run]) -> None:
        super().__init__(chain.from_iterable(run.messages for run in runs))
        self.runs = runs


def those_that(test: Callable[[Any], bool], messages: list[Any]) -> list[Any]:
    if isinstance(messages, Messages):
        return Messages([run.recall(_filtered(test)) for run in messages.runs])
    return list(filter(test, messages))


@cache
def searcher(pattern: re.Pattern[bytes]) -> Callable[[Run], re.Match[bytes] | None]:
    """A run recalls one result of each function, so each pattern has its own."""
    return lambda run: pattern.search(run.data)


@cache
def _filtered(test: Callable[[Any], bool]) -> Callable[[Run], Run]:
    return lambda run: Run(b"", list(filter(test, run.messages)))

"""Runs every task against one model, several at once, and keeps each attempt as it finishes."""

import asyncio
import hashlib
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import orjson
from pydantic import TypeAdapter, ValidationError

from servedby.config.documents import read_document
from servedby.core.errors import SetupError
from servedby.tasks.files import Task
from servedby.tasks.loop import Attempt, Limits, Loop
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller
from servedby.upstream.routes import ApiRoute


@dataclass(slots=True)
class Run:
    host: str
    model: str
    attempts: list[Attempt] = field(default_factory=list)

    def of(self, task: Task) -> list[Attempt]:
        return [each for each in self.attempts if each.digest == task.digest]


@dataclass(frozen=True, slots=True)
class _Saved:
    candidate: Run


def load_run(path: Path, tasks: Sequence[Task]) -> Run:
    """From what `--json` printed, or `--save` wrote. Tasks that have changed since are left out."""
    try:
        run = read_document(path, _Saved, if_empty={}).candidate
    except SetupError as error:
        raise SetupError(f"{path} is not a run that --save wrote.\n{error}") from None
    run.attempts = [each for task in tasks for each in run.of(task)]
    if not run.attempts:
        raise SetupError(f"{path} is a run of other tasks. Save a run of these.")
    return run


class Journal:
    """The finished attempts of a run that has not come to a conclusion."""

    def __init__(self, folder: Path, route: ApiRoute, role: str, limits: Limits) -> None:
        run = repr((role, route.base_url, route.name, route.target.model, limits))
        self._path = folder / f"{hashlib.sha256(run.encode()).hexdigest()[:16]}.jsonl"

    def read(self) -> list[Attempt]:
        adapter, attempts = TypeAdapter(Attempt), []
        for line in self._path.read_bytes().splitlines() if self._path.exists() else ():
            with suppress(ValidationError):  # The last line may be cut short.
                attempts.append(adapter.validate_json(line))
        return attempts

    def add(self, attempt: Attempt) -> None:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with self._path.open("ab") as file:
            file.write(b"\n" + orjson.dumps(attempt))

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)


@dataclass(frozen=True, slots=True)
class Runner:
    tasks: Sequence[Task]
    limits: Limits
    repeat: int
    concurrency: int
    on_attempt: Callable[[], None]

    async def fill(self, run: Run, caller: Caller, journal: Journal) -> None:
        """Add the attempts that the run lacks. If this is cancelled, the finished ones stay."""
        kept = journal.read()
        for task in self.tasks:
            run.attempts += [each for each in kept if each.digest == task.digest][: self.repeat]
        done = Counter(each.digest for each in run.attempts)
        waiting = [t for n in range(self.repeat) for t in self.tasks if n >= done[t.digest]]
        for _ in run.attempts:
            self.on_attempt()

        async def lane() -> None:
            while waiting:
                # Its own counts of retries, and the same habits and wallet.
                attempt = await self._attempt(waiting.pop(0), replace(caller))
                run.attempts.append(attempt)
                if attempt.passed is not None:
                    journal.add(replace(attempt, problem=attempt.problem and "the API failed"))
                self.on_attempt()

        await asyncio.gather(*(lane() for _ in range(self.concurrency)))

    async def _attempt(self, task: Task, caller: Caller) -> Attempt:
        loop = Loop(task, caller, self.limits)
        try:
            await loop.run()
        except BudgetSpentError as limit:
            loop.attempt.problem = str(limit)
        return loop.attempt

"""Picks the test requests that show a change best, for a provider to look up in its own logs."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from servedby.core.rounds import ProbeTurn, Round

_MAX_EXAMPLES = 3

type Sent = tuple[float, ProbeTurn]


@dataclass(frozen=True, slots=True)
class Example:
    probe: str
    before: Sent | None
    """The same question, with its usual answer. None if it was not asked before."""
    after: Sent


def examples_of(changed: Round, earlier: Sequence[Round]) -> list[Example]:
    """First the questions whose answer used to be steadiest, and is now one that never came."""
    by_cell: dict[str, list[Sent]] = defaultdict(list)
    for round_ in earlier:
        for turn in round_.transcript:
            by_cell[turn.cell].append((round_.time, turn))
    ranked = []
    for turn in changed.transcript:
        usual = Counter(old.category for _, old in by_cell[turn.cell])
        commonest, count = next(iter(usual.most_common(1)), (None, 0))
        if turn.category != commonest:
            alike = (sent for sent in reversed(by_cell[turn.cell]) if sent[1].category == commonest)
            example = Example(changed.name, next(alike, None), (changed.time, turn))
            ranked.append(((usual[turn.category], -count, turn.cell), example))
    ranked.sort(key=lambda each: each[0])
    # A probe may accuse answers that never changed: those of a relay that lied from the start.
    unchanged = [Example(changed.name, None, (changed.time, turn)) for turn in changed.transcript]
    return ([example for _, example in ranked] or unchanged)[:_MAX_EXAMPLES]

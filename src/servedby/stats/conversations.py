"""A baseline of long conversations and the latest ones, turn by turn, to look for a fall in."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import batched
from statistics import fmean, pstdev

from servedby.core.recent import remember
from servedby.stats.series import start_of_fall
from servedby.stats.stretches import Spread, Stretch, Summary

LONG_TURNS = 3
_BLOCK_TURNS = 4
_MAX_BLOCKS = 16
_MAX_STARTING = 64
_WINDOWS = (5, 7, 10, 14, 20, 32, 64)
# The windows overlap, as do the tests during one conversation. This many stand for them all.
_LOG_TESTS = math.log(2)
_EASY_TASKS = 3
"""So many in a row prove nothing, however easy."""
_LAG = 14
_RECOVERY_WINDOW = 8
_MIN_BASELINE_SIZE, _BASELINE_SIZE = 20, 200
_TURNS_TO_KNOW_A_KIND = 10
_MAX_CONTEXT_DROP = math.log(1.3)


@dataclass(slots=True)
class Block:
    """Successive turns."""

    time: float
    turns: int = 0
    total: float = 0.0


@dataclass(slots=True)
class Conversation:
    blocks: list[Block] = field(default_factory=list)
    block_turns: int = _BLOCK_TURNS
    turns: int = 0
    total: float = 0.0
    squares: float = 0.0
    contexts: int = 0
    context: float = 0.0
    """The mean of a second quantity, whose own fall would explain one in the first."""

    def add(self, time: float, value: float, context: float | None) -> None:
        if self.turns == _MAX_BLOCKS * self.block_turns:
            pairs = batched(self.blocks, 2)
            self.blocks = [Block(a.time, a.turns + b.turns, a.total + b.total) for a, b in pairs]
            self.block_turns *= 2
        if not self.turns % self.block_turns:
            self.blocks.append(Block(time))
        block = self.blocks[-1]
        block.turns += 1
        block.total += value
        self.turns += 1
        self.total += value
        self.squares += value * value
        if context is not None:
            self.contexts += 1
            self.context += (context - self.context) / self.contexts

    @property
    def mean(self) -> float:
        return self.total / self.turns

    @property
    def lowest_end(self) -> float:
        """The lower of its mean and its last block's: a cheap sign that a test could pass."""
        last = self.blocks[-1]
        return min(self.total / self.turns, last.total / last.turns)

    def summary(self) -> Summary:
        noise = max(self.squares - self.total * self.mean, 0.0) / (self.turns - 1)
        first, second = self.split(self.blocks[len(self.blocks) // 2].time)
        wander = 0.0
        if first and second:
            explained = noise * (1 / first.turns + 1 / second.turns)
            wander = ((first.mean - second.mean) ** 2 - explained) / 2
        context = round(self.context, 2) if self.contexts else None
        return Summary(
            round(self.blocks[0].time, 3),
            self.turns,
            round(self.mean, 3),
            round(noise, 3),
            round(wander, 3),
            context,
        )

    def split(self, time: float) -> tuple[Stretch | None, Stretch | None]:
        since = [block for block in self.blocks if block.time >= time]
        turns, total = sum(each.turns for each in since), sum(each.total for each in since)
        rest = self.turns - turns
        return (
            Stretch(rest, (self.total - total) / rest) if rest else None,
            Stretch(turns, total / turns) if turns else None,
        )


@dataclass(slots=True)
class Usual:
    """The baseline. It fills up once, and then stays."""

    conversations: dict[str, Summary] = field(default_factory=dict)
    by_kind: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each kind of turn, their number and total."""
    turns: int = 0
    total: float = 0.0

    @property
    def is_usable(self) -> bool:
        return len(self.conversations) >= _MIN_BASELINE_SIZE

    @property
    def is_full(self) -> bool:
        return len(self.conversations) >= _BASELINE_SIZE

    @property
    def mean(self) -> float:
        return sum([each.mean for each in self.conversations.values()]) / len(self.conversations)

    def levelled(self, kind: str, value: float, *, learn: bool) -> float:
        """The value, less what sets its kind of turn apart from the others."""
        turns, total = self.by_kind.get(kind, (0, 0.0))
        if learn and not self.is_full:
            turns, total = self.by_kind[kind] = turns + 1, total + value
            self.turns += 1
            self.total += value
        excess = total - turns * self.total / max(self.turns, 1)
        return value - excess / (turns + _TURNS_TO_KNOW_A_KIND)


@dataclass(frozen=True, slots=True)
class Fall:
    before: float
    after: float
    conversations: int
    time: float
    turns: int


@dataclass(slots=True)
class Latest:
    starting: dict[str, Conversation] = field(default_factory=dict)
    """Most never become long, and must not push out those that have."""
    long: dict[str, Conversation] = field(default_factory=dict)
    """The most recently active last."""
    is_alarmed: bool = False

    def add(self, name: str, time: float, value: float, context: float | None) -> int:
        """Return how many turns the conversation now has."""
        one = self.long.pop(name, None) or self.starting.pop(name, None) or Conversation()
        one.add(time, value, context)
        if one.turns < LONG_TURNS:
            remember(self.starting, name, one, _MAX_STARTING)
        else:
            self.long[name] = one
        return one.turns

    def retire(self, usual: Usual, *, learn: bool) -> None:
        """Conversations are tested before they join the baseline, once there is one."""
        names = list(self.long)
        lag, kept = (_LAG, _WINDOWS[-1]) if usual.is_usable else (_WINDOWS[0], _WINDOWS[0])
        if learn and not usual.is_full:
            for name in names[:-lag]:
                if name not in usual.conversations:
                    usual.conversations[name] = self.long[name].summary()
        for name in names[:-kept]:
            del self.long[name]

    def fall(
        self,
        usual: Usual,
        prior_deviation: float,
        log_threshold: float,
        is_far: Callable[[float, float], bool],
    ) -> Fall | None:
        """A fall that is both sure and far. `is_far` is given the mean before it and after.

        The baseline forgets what it had learnt of that fall.
        """
        if not usual.is_usable:
            return None
        names, latest = list(self.long), list(self.long.values())
        ends = [each.lowest_end for each in latest]
        # Until the baseline is full, those that have yet to join it count as if they had.
        waiting = [] if usual.is_full else [n for n in names if n not in usual.conversations]
        known = {name: each.mean for name, each in usual.conversations.items()}
        known |= {name: self.long[name].mean for name in waiting}
        for size in (size for size in _WINDOWS if size <= len(latest)):
            window = latest[-size:]
            for name in names[-size:]:
                known.pop(name, None)
            if len(known) < _MIN_BASELINE_SIZE:
                break
            mean = sum(known.values()) / len(known)
            if not is_far(mean, _without_easiest(ends[-size:])):
                continue
            for time in _onsets(window, mean):
                parts = [(a, b) for a, b in (each.split(time) for each in window) if b]
                means = [after.mean for _, after in parts]
                if len(parts) < _WINDOWS[0] or not is_far(mean, _without_easiest(means)):
                    continue
                earlier = [usual.conversations.get(n) or self.long[n].summary() for n in known]
                log_p = Spread.of(earlier, prior_deviation).log_p_of_fall(parts)
                is_sure = log_p + log_threshold + _LOG_TESTS <= 0
                if is_sure and not _has_less_context(window, earlier):
                    for name in names[-size:]:
                        usual.conversations.pop(name, None)
                    turns = sum(after.turns for _, after in parts)
                    return Fall(mean, fmean(means), len(parts), time, turns)
        return None

    def has_recovered(self, usual: Usual, is_near: Callable[[float, float], bool]) -> bool:
        means = [each.mean for each in self.long.values()][-_RECOVERY_WINDOW:]
        if len(means) < _RECOVERY_WINDOW or not usual.conversations:
            return False
        return is_near(usual.mean, fmean(means))

    def turn(self, *, alarmed: bool) -> None:
        """Start afresh, so that what raised an alarm has no say in ending it, nor the reverse."""
        self.is_alarmed, self.starting, self.long = alarmed, {}, {}


def is_test_due(turns: int) -> bool:
    """Each time that a conversation has doubled in length."""
    return not turns % LONG_TURNS and (turns // LONG_TURNS).bit_count() == 1


def _without_easiest(means: list[float]) -> float:
    return fmean(sorted(means)[_EASY_TASKS:])


def _onsets(window: Sequence[Conversation], usual: float) -> list[float]:
    """The likeliest start of a fall, and the start of the whole window."""
    blocks = sorted((block for each in window for block in each.blocks), key=lambda b: b.time)
    start = start_of_fall([block.total / block.turns for block in blocks], usual)
    return sorted({blocks[start].time, blocks[0].time}, reverse=True)


def _has_less_context(window: Sequence[Conversation], earlier: Sequence[Summary]) -> bool:
    now = [each.context for each in window if each.contexts]
    then = [each.context for each in earlier if each.context is not None]
    if not now or not then:
        return False
    error = pstdev(then) * math.sqrt(1 / len(now) + 1 / len(then))
    return fmean(then) - fmean(now) > _MAX_CONTEXT_DROP + 2 * error

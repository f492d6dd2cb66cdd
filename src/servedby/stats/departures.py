"""Whether answers have begun to depart from the commonest answer to the same question.

While nothing changes, the newest answer to a question is any one of its answers so far, with equal
chance. So a bet that it is not the commonest one is fair, however much those answers vary,
and needs no baseline. The winnings compound from the best start, as in Page's CUSUM. This assumes
that answers are drawn independently, which a cache breaks.
"""

import math
from dataclasses import dataclass

_ODDS = 20
# The minimum effect size: under about one answer in 50, departures win less than this takes.
_LOG_TOLL = 0.06
_MAX_VALUES = 6
_OTHERS = ""


def counted(counts: dict[str, int], value: str) -> dict[str, int]:
    """With one more answer. Past a few values, the rest are counted together."""
    key = value if value in counts or len(counts) < _MAX_VALUES else _OTHERS
    return counts | {key: counts.get(key, 0) + 1}


@dataclass(slots=True)
class Departures:
    """Since the evidence last lay at nothing."""

    log_evidence: float = 0.0
    began_at: float = 0.0
    answers: int = 0
    departed: int = 0

    def add(self, counts: dict[str, int], value: str, time: float) -> None:
        """`counts` are of all answers to its question, this one included."""
        named = {each: count for each, count in counts.items() if each != _OTHERS}
        most, total = max(named.values()), sum(counts.values())
        if most == 1:  # The question has no usual answer.
            return
        usual = sum(count for count in named.values() if count == most)
        has_departed = named.get(value) != most
        won = (_ODDS if has_departed else 1) * total / (usual + _ODDS * (total - usual))
        if not self.log_evidence:
            self.began_at, self.answers, self.departed = time, 0, 0
        self.log_evidence = max(self.log_evidence + math.log(won) - _LOG_TOLL, 0.0)
        self.answers += 1
        self.departed += has_departed

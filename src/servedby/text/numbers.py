"""Reads a model's list of "random" integers, and counts the habits that give it away."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

HIGHEST = 355
_ASKED_FOR = 300
_MIN_COUNT = 80
_MIN_SHARE = 0.55
_MAX_COUNTING_SHARE = 0.5


def numbers_in(answer: str, prompt: str) -> list[int] | None:
    """None if there are too few, or if the model merely counted."""
    # Only lines that are mostly digits: a preamble repeats the range and the count.
    lines = (line for line in answer.splitlines() if sum(map(str.isalpha, line)) * 2 < len(line))
    unnumbered = (re.sub(r"^\s*\d+[.)]\s+(?=\d+\s*$)", "", line) for line in lines)
    found = (int(digits) for line in unnumbered for digits in re.findall(r"[0-9]{1,9}", line))
    numbers = [number for number in found if 1 <= number <= HIGHEST]
    if len(numbers) < max(_MIN_COUNT, _MIN_SHARE * _asked_for(prompt)):
        return None
    counting = sum(abs(later - earlier) <= 1 for earlier, later in pairwise(numbers))
    return None if counting > _MAX_COUNTING_SHARE * len(numbers) else numbers


def _asked_for(prompt: str) -> int:
    stated = (int(digits) for digits in re.findall(r"[0-9]{2,4}", prompt))
    return next((count for count in stated if count >= _MIN_COUNT and count != HIGHEST), _ASKED_FOR)


def habits(numbers: Sequence[int]) -> list[Counter[int]]:
    """Values, their tens, their last digits, and the steps between them."""
    return [
        Counter(numbers),
        Counter(number // 10 for number in numbers),
        Counter(number % 10 for number in numbers),
        Counter((later - earlier) // 50 for earlier, later in pairwise(numbers)),
    ]

"""The token count of fixed strings, which shows the tokenizer and whatever is added or inflated."""

from collections.abc import Sequence
from statistics import median

from servedby.core.words import Kind
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Assessment, Battery, Tallies, UnusableError
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.text.tokens import most_tokens

_STRINGS = 6
# A template's date, or where it meets our text, moves a count by a token or two.
_SLACK_TOKENS = 2
_MIN_FACTOR = 1.02
_MIN_CELLS = 4
_LARGE_TEMPLATE_TOKENS = 150


class Tokens(Battery):
    name = "tokens"

    def categorise(self, cell: str, reading: Reading) -> str:
        if not reading.exchange.usage.input_tokens:
            raise UnusableError("the upstream reports no input tokens")
        return str(reading.exchange.usage.input_tokens)

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        counts = {cell: int(count) for cell, count in rounds[-1].items() if baseline.get(cell)}
        known = {cell: [int(count) for count in baseline[cell]] for cell in counts}
        if len(counts) < _MIN_CELLS:
            return Assessment(0)
        # An endpoint with several backends has several counts for one string.
        slack = _SLACK_TOKENS + max(max(seen) - min(seen) for seen in known.values())
        pairs = [
            (min(known[c], key=lambda n: abs(n - count)), count) for c, count in counts.items()
        ]
        if sum(abs(now - then) > slack for then, now in pairs) * 2 < len(pairs):
            return Assessment(0, "Its token counts are as expected")
        return _explain(pairs, slack)

    def assess_alone(self, answers: Answers) -> Assessment:
        extra = min(
            int(count) - most_tokens(self.cells[cell].prompt.encode())
            for cell, count in answers.items()
        )
        shortest = min(map(int, answers.values()))
        if extra <= 0 or shortest <= _LARGE_TEMPLATE_TOKENS:
            return Assessment(0)
        summary = (
            f"Even a prompt of a few words is billed {shortest:,} input tokens. The rest is added "
            "by a relay, or by the maker's own template"
        )
        return Assessment(1, summary, Kind.HIDDEN_PROMPT, evidence={"added_tokens": shortest})


def _explain(pairs: list[tuple[int, int]], slack: int) -> Assessment:
    evidence = {"expected_and_counted": pairs}
    offset = round(median(now - then for then, now in pairs))
    if all(abs(now - then - offset) <= slack for then, now in pairs):
        if offset > 0:
            summary = f"Every request is billed {offset:,} more input tokens: a hidden prompt"
            return Assessment(1, summary, Kind.HIDDEN_PROMPT, evidence={"added_tokens": offset})
        summary = (
            f"Every request is billed {-offset:,} fewer input tokens: its template has changed"
        )
        return Assessment(1, summary, evidence=evidence)
    factor = sum(now for _, now in pairs) / sum(then for then, _ in pairs)
    if factor >= _MIN_FACTOR and all(abs(now - factor * then) <= slack for then, now in pairs):
        summary = f"Every request is billed {factor:.2f} times the expected input tokens"
        return Assessment(1, summary, Kind.USAGE_INFLATED, evidence={"factor": round(factor, 3)})
    return Assessment(1, "Its token counts follow another tokenizer", evidence=evidence)


def own_strings(wording: Wording) -> dict[str, Question]:
    """Each in other scripts and of another length, so that no two tokenizers scale alike."""
    texts = [wording.one("greetings")]
    for length, passage in enumerate(wording.some("passages", _STRINGS - 1), start=1):
        texts.append(" ".join(f"{passage} {wording.number(10, 99999)}" for _ in range(length)))
    return {
        f"string{index}": Question(text, None, 1, 0.0, wants_answer=False)
        for index, text in enumerate(texts)
    }

"""Codes planted in a long prompt, which show whether all of it reaches the model."""

import re
from collections.abc import Sequence

import orjson

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different, Same, TooLittle
from servedby.core.phrases import phrase
from servedby.core.words import Kind
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import ProbeKind, Tallies, plain_answer
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers

_POSITIONS = ("start", "middle", "end")
_CHARS_PER_TOKEN = 4.5
_CONTROL_TOKENS = {"short": 200, "medium": 800}
_CODE = re.compile(r"\b[A-Z]{2}\d{5}\b")
_ASK = "List every reference code in this text, in order, and nothing else."


class LongContext(ProbeKind):
    name = "context"

    def categorise(self, cell: str, reading: Reading) -> str:
        answer, codes = plain_answer(reading).upper(), _CODE.findall(self.cells[cell].prompt)
        lost = [place for place, code in zip(_POSITIONS, codes, strict=True) if code not in answer]
        return orjson.dumps({"lost": lost, "tokens": reading.exchange.usage.input_tokens}).decode()

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        seen = {cell: orjson.loads(category) for cell, category in rounds[-1].items()}
        if seen.keys() != self.cells.keys():
            return TooLittle(phrase("context.declined"))
        if any(seen[cell]["lost"] for cell in _CONTROL_TOKENS):
            return TooLittle(phrase("context.weak"))
        if not (lost := seen["long"]["lost"]):
            return Same(phrase("context.whole"), change_score=0.0)
        shortfall = self._shortfall({cell: each["tokens"] for cell, each in seen.items()})
        is_uncounted = bool(shortfall and shortfall > 0.05 * seen["long"]["tokens"])
        what = phrase("context.cut", lost=lost, shortfall_tokens=shortfall, uncounted=is_uncounted)
        return Different(what, Kind.TRUNCATION, change_score=1.0)

    def _shortfall(self, tokens: dict[str, int | None]) -> int | None:
        """Two short prompts give the tokens a character, whatever else is added to them."""
        short, medium, long = (tokens[cell] for cell in (*_CONTROL_TOKENS, "long"))
        if not (short and medium and long):
            return None
        chars = [len(self.cells[cell].prompt) for cell in (*_CONTROL_TOKENS, "long")]
        rate = (medium - short) / (chars[1] - chars[0])
        return max(round(short + rate * (chars[2] - chars[0])) - long, 0)


def build(settings: Probes, wording: Wording) -> LongContext:
    sizes = _CONTROL_TOKENS | {"long": settings.context.tokens}
    cells = {cell: Question(_planted(wording, size), None, 64, 0.0) for cell, size in sizes.items()}
    return LongContext(cells, baseline_rounds=0)


def _planted(wording: Wording, tokens: int) -> str:
    def code() -> str:
        letters = "".join(chr(wording.number(ord("A"), ord("Z"))) for _ in range(2))
        return f"The reference code is {letters}{wording.number(10_000, 99_999)}."

    def filler() -> str:
        text = ""
        while len(text) < tokens * _CHARS_PER_TOKEN / 2:
            text += wording.one("filler") + " "
        return text

    # The question stands at both ends, so that it survives the loss of either.
    return "\n".join([_ASK, code(), filler(), code(), filler(), code(), _ASK])

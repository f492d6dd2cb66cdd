"""First-token log-probabilities, or else greedy continuations. These see quantization."""

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

import orjson

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different, Same, TooLittle
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import Evidence
from servedby.dialects.fields import Json
from servedby.dialects.probing import Feature, Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import ProbeKind, Tallies, plain_answer, too_few_answers
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.upstream.answers import text_of

_PROMPTS = 8
_MAX_TOKENS = 24
_MIN_CELLS = 4
_IRRELEVANT_LOGPROB = -12.0
# A quantized server differs from itself under load, by about a third of these.
_MIN_LOGPROB_SHIFT = 0.3
_MIN_TEXT_SHIFT = 0.65
_NOISE_FACTOR = 3


class Logprobs(ProbeKind):
    name = "logprobs"
    proves = Evidence.REFERENCE

    def categorise(self, cell: str, reading: Reading) -> str:
        top = {token: round(value, 2) for token, value in reading.reply.top_logprobs.items()}
        text = text_of(reading) if top else plain_answer(reading)
        return orjson.dumps({"top": top, "text": text[:400]}).decode()

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        latest = {c: orjson.loads(seen) for c, seen in rounds[-1].items() if baseline.get(c)}
        known = {
            cell: [orjson.loads(seen) for seen, n in baseline[cell].items() for _ in range(n)]
            for cell in latest
        }
        # A round in which they were refused spoils no baseline that has them otherwise.
        with_top = {c: list(filter(_has_top, known[c])) for c in latest if _has_top(latest[c])}
        uses_top = sum(len(olds) > 1 for olds in with_top.values()) >= _MIN_CELLS
        known = {c: olds for c, olds in (with_top if uses_top else known).items() if len(olds) > 1}
        if len(known) < _MIN_CELLS:
            return too_few_answers()

        distance = _logprob_distance if uses_top else _text_distance
        shifts = {c: min(distance(old, latest[c]) for old in olds) for c, olds in known.items()}
        noise = fmean(
            min(distance(old, one) for j, old in enumerate(olds) if j != i)
            for olds in known.values()
            for i, one in enumerate(olds)
        )
        limit = max(_MIN_LOGPROB_SHIFT if uses_top else _MIN_TEXT_SHIFT, _NOISE_FACTOR * noise)
        if not uses_top and limit > 1:
            return TooLittle(phrase("logprobs.too_noisy"))

        shift, cell = fmean(shifts.values()), max(sorted(shifts), key=shifts.__getitem__)
        what = (_changed_odds if uses_top else _changed_text)(known[cell][0], latest[cell]).given(
            asked=self.cells[cell].prompt,
            changed=sum(each >= limit for each in shifts.values()),
            questions=len(shifts),
            shift=round(shift, 3),
            noise=round(noise, 3),
            limit=round(limit, 3),
        )
        same = phrase("logprobs.same", questions=len(shifts), has_odds=uses_top)
        compared = {each: baseline[each] for each in known}
        result = self.weigh(shift / limit, compared, rounds[-1:], same, Different(what))
        # Text is a blunter test, and cannot end what the probabilities showed.
        had_top = any(_has_top(old) for olds in known.values() for old in olds)
        if isinstance(result, Same) and had_top and not uses_top:
            return replace(result, is_clear=False)
        return result


def _has_top(answer: Json) -> bool:
    return len(answer["top"]) > 1


def _changed_odds(old: Json, new: Json) -> Phrase:
    """A token that has left the top ones has no known chance."""
    before, after = ({t: math.exp(v) for t, v in each["top"].items()} for each in (old, new))
    token = max(before, key=lambda each: abs(before[each] - after.get(each, 0)))
    now = round(after[token], 3) if token in after else None
    return phrase("logprobs.odds", token=token, before=round(before[token], 3), after=now)


def _changed_text(old: Json, new: Json) -> Phrase:
    return phrase("logprobs.text", before=old["text"], after=new["text"])


def _logprob_distance(old: Json, new: Json) -> float:
    """The mean change of the old top tokens. One that dropped out is at most the last still in."""
    floor = min(new["top"].values())
    return fmean(
        abs(
            max(value, _IRRELEVANT_LOGPROB)
            - max(new["top"].get(token, min(floor, value)), _IRRELEVANT_LOGPROB)
        )
        for token, value in old["top"].items()
    )


def _text_distance(old: Json, new: Json) -> float:
    shared = len(os.path.commonprefix([old["text"], new["text"]]))  # noqa: RUF071 - not paths
    return 1 - shared / max(min(len(old["text"]), len(new["text"])), 1)


def build(settings: Probes, wording: Wording) -> Logprobs:
    cells = {
        f"opening{index}": Question(prompt, None, _MAX_TOKENS, 0.0, Feature.LOGPROBS)
        for index, prompt in enumerate(wording.some("openings", _PROMPTS))
    }
    return Logprobs(cells, baseline_rounds=5)

"""First-token log-probabilities, or else greedy continuations. These see quantization."""

import os
from collections.abc import Sequence
from statistics import fmean

import orjson

from servedby.dialects.fields import Json
from servedby.dialects.probing import Feature, Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Assessment, Battery, Tallies, plain_answer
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


class Logprobs(Battery):
    name = "logprobs"
    identifies = True

    def categorise(self, cell: str, reading: Reading) -> str:
        top = {token: round(value, 2) for token, value in reading.reply.top_logprobs.items()}
        text = text_of(reading) if top else plain_answer(reading)
        return orjson.dumps({"top": top, "text": text[:400]}).decode()

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        latest = {c: orjson.loads(seen) for c, seen in rounds[-1].items() if baseline.get(c)}
        known = {
            cell: [orjson.loads(seen) for seen, n in baseline[cell].items() for _ in range(n)]
            for cell in latest
        }
        with_logprobs = [
            c for c in latest if all(len(s["top"]) > 1 for s in (latest[c], *known[c]))
        ]
        uses_logprobs = len(with_logprobs) >= _MIN_CELLS
        cells = [c for c in (with_logprobs if uses_logprobs else latest) if len(known[c]) > 1]
        if len(cells) < _MIN_CELLS:
            return Assessment(0)

        distance = _logprob_distance if uses_logprobs else _text_distance
        shift = fmean(min(distance(old, latest[c]) for old in known[c]) for c in cells)
        noise = fmean(
            min(distance(old, one) for j, old in enumerate(known[c]) if j != i)
            for c in cells
            for i, one in enumerate(known[c])
        )
        if uses_logprobs:
            limit = max(_MIN_LOGPROB_SHIFT, _NOISE_FACTOR * noise)
            summary = f"Its first-token log-probabilities are off by {shift:.2f}"
        else:
            limit = max(_MIN_TEXT_SHIFT, _NOISE_FACTOR * noise)
            summary = f"Its greedy continuations are off by {shift:.2f}, of at most 1"
        evidence = {"shift": round(shift, 3), "noise": round(noise, 3), "limit": round(limit, 3)}
        return Assessment(
            shift / limit, f"{summary} (its own noise: {noise:.2f})", evidence=evidence
        )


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


def own_openings(wording: Wording) -> dict[str, Question]:
    return {
        f"opening{index}": Question(prompt, None, _MAX_TOKENS, 0.0, Feature.LOGPROBS)
        for index, prompt in enumerate(wording.some("openings", _PROMPTS))
    }

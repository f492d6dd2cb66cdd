"""What a round measured, besides its score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median, pstdev
from typing import Any

from servedby.core.rounds import Round
from servedby.dialects.reading import Reading
from servedby.stats.intervals import wilson_interval
from servedby.text.refusals import is_refusal
from servedby.text.similarity import Embedding, centroid_cosine, cosine
from servedby.upstream.answers import text_of
from servedby.upstream.caller import Caller
from servedby.upstream.embeddings import Embedder, EmbeddingError

type Figures = dict[str, Any]


def describe(round_: Round, readings: Sequence[Reading], dimensions: Mapping[str, str]) -> Figures:
    by_dimension = defaultdict(list)
    for turn in round_.transcript:
        by_dimension[dimensions[turn.cell]].append(float(turn.category))
    texts = [text_of(reading) for reading in readings]
    latencies = [each.exchange.latency_s for each in readings if each.exchange.latency_s]
    refusals = [
        each.exchange.refusal or is_refusal(text)
        for each, text in zip(readings, texts, strict=True)
    ]
    return {
        "interval": wilson_interval(round_.score or 0, len(round_.transcript)),
        "dimensions": {name: fmean(scores) for name, scores in sorted(by_dimension.items())},
        "latency_s": median(latencies) if latencies else None,
        "length_mean": fmean(map(len, texts)),
        "length_sd": pstdev(map(len, texts)),
        "refusal_rate": fmean(refusals),
        "lengths": dict(zip(round_.answers, map(len, texts), strict=True)),
        "refusals": dict(zip(round_.answers, map(int, refusals), strict=True)),
    }


def changed_answer(cell: str, round_: Round, baseline: Sequence[Round]) -> dict[str, str] | None:
    """What was asked, an answer that the baseline scored otherwise, and this round's."""
    for now in (turn for turn in round_.transcript if turn.cell == cell):
        for then in (turn for each in baseline for turn in each.transcript):
            if then.cell == cell and then.category != now.category:
                return {"asked": now.prompt, "before": then.answer, "after": now.answer}
    return None


async def compare_texts(
    round_: Round, baseline: Sequence[Round], embedder: Embedder, caller: Caller
) -> Figures:
    """How like the baseline's answers these are: question by question, and as a whole."""
    usual = defaultdict(list)
    for turn in (turn for each in baseline for turn in each.transcript):
        usual[turn.cell].append(turn.answer)
    pairs = [(turn.answer, old) for turn in round_.transcript for old in usual[turn.cell]]
    if not pairs:
        return {}
    texts = sorted({text for pair in pairs for text in pair})
    figures: Figures = {"similarity_method": embedder.name}
    try:
        vectors: Mapping[str, Embedding] = dict(
            zip(texts, await embedder(texts, caller), strict=True)
        )
    except EmbeddingError as error:
        return figures | {"similarity_problem": str(error)}
    new, old = ([vectors[text] for text in side] for side in zip(*pairs, strict=True))
    return figures | {
        "similarity": fmean(map(cosine, new, old)),
        "centroid_cosine": centroid_cosine(new, old),
    }

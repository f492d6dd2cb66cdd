"""What a round measured, besides its score."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean, median, pstdev
from typing import Any

from servedby.probes.asking import Asked
from servedby.probes.kinds.canary import Canary
from servedby.stats.intervals import wilson_interval
from servedby.store.rounds import Round
from servedby.text.refusals import is_refusal
from servedby.text.similarity import Embedding, centroid_cosine, cosine
from servedby.upstream.answers import text_of
from servedby.upstream.caller import Caller
from servedby.upstream.embeddings import EmbeddingError

type Figures = dict[str, Any]


def describe(canary: Canary, asked: Asked) -> Figures:
    figures: Figures = {"suite": canary.suite_name, "errors": asked.cells - len(asked.turns)}
    if not asked.is_valid:
        return figures
    by_dimension = defaultdict(list)
    for turn in asked.turns:
        by_dimension[canary.dimensions[turn.cell]].append(float(turn.category))
    texts = [text_of(reading) for reading in asked.usable]
    latencies = [each.exchange.latency_s for each in asked.usable if each.exchange.latency_s]
    refusals = [
        each.exchange.refusal or is_refusal(text)
        for each, text in zip(asked.usable, texts, strict=True)
    ]
    return figures | {
        "interval": wilson_interval(canary.score(asked.answers), len(asked.turns)),
        "dimensions": {name: fmean(scores) for name, scores in sorted(by_dimension.items())},
        "latency_s": median(latencies) if latencies else None,
        "length_mean": fmean(map(len, texts)),
        "length_sd": pstdev(map(len, texts)),
        "refusal_rate": fmean(refusals),
        "lengths": dict(zip(asked.answers, map(len, texts), strict=True)),
        "refusals": dict(zip(asked.answers, map(int, refusals), strict=True)),
    }


async def compare_texts(
    canary: Canary, asked: Asked, baseline: Sequence[Round], caller: Caller
) -> Figures:
    """How like the baseline's answers these are: question by question, and as a whole."""
    usual = defaultdict(list)
    for turn in (turn for round_ in baseline for turn in round_.transcript):
        usual[turn.cell].append(turn.answer)
    pairs = [(turn.answer, old) for turn in asked.turns for old in usual[turn.cell]]
    if not pairs or not asked.is_valid:
        return {}
    texts = sorted({text for pair in pairs for text in pair})
    figures: Figures = {"similarity_method": canary.embedder.name}
    try:
        vectors: Mapping[str, Embedding] = dict(
            zip(texts, await canary.embedder(texts, caller), strict=True)
        )
    except EmbeddingError as error:
        return figures | {"similarity_problem": str(error)}
    new, old = ([vectors[text] for text in side] for side in zip(*pairs, strict=True))
    return figures | {
        "similarity": fmean(map(cosine, new, old)),
        "centroid_cosine": centroid_cosine(new, old),
    }

"""A cohort's pinned normal, and the tests that are fitted to it."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

import numpy as np

from servedby.checks.drift.observation import FIELD_COUNT, Features, Observation, stage_of
from servedby.stats.clusters import ClusterTest
from servedby.stats.rates import Rates
from servedby.stats.scores import NormalScores, Vector
from servedby.stats.shifts import ShiftTest

# How many of each kind are watched: the baseline's commonest. Other kinds are watched whole.
_ANSWER_QUOTAS = {
    "common words": 50,
    "word endings": 20,
    "sentence endings": 16,
    "opening words": 12,
    "closing words": 20,
    "first character": 2,
    "last character": 4,
    "finish reasons": 4,
    "tool choice": 12,
    "argument shape": 16,
}
_FIELD_QUOTAS = {
    "JSON fields": 20,
    "labels": 16,
    "numbers": 8,
    "sizes of fields": 8,
    FIELD_COUNT: 1,
}
# In open chat a few answers have fields too, and those would only add noise.
_MIN_SHARE_WITH_FIELDS = 0.2
_PROMPT_QUOTAS = {"common words": 16}
# These are watched even if the baseline never shows them. Length comes first.
_ALWAYS = ("length", "reasoning tokens", "refusals", "stray letters", "replacement characters")
_WITH_SPREAD = ("length", "reasoning tokens")
# A conversation's subject moves these less than it moves the words and layout of its answers.
_CONDUCT = (
    *_ALWAYS,
    *("calls a turn", "length of arguments", "tool choice", "argument shape", "finish reasons"),
    "output tokens",
)
_PARTS_OF_A_LABEL = ("labels:", "JSON fields:", "sizes of fields:")
_MIN_INDEPENDENT_CONVERSATIONS = 25
_MOVED_SHOWN = 4
_MIN_DEVIATION = 0.3
ODDITIES = (
    "unusual answers",
    "very short answers",
    "very long answers",
    "refusals",
    "stray letters",
)
_ODD_SHARE = 0.05


@dataclass(slots=True)
class FeatureTable:
    names: list[str] = field(default_factory=list)
    rows: list[list[float]] = field(default_factory=list)


@dataclass(slots=True)
class TrafficBaseline:
    """As it is stored. Of all the words, only the rates of the commonest are left."""

    classes: list[str] = field(default_factory=list)
    conversations: list[int] = field(default_factory=list)
    prompts: FeatureTable = field(default_factory=FeatureTable)
    answers: FeatureTable = field(default_factory=FeatureTable)
    templates: int = 0


def pin(observations: Sequence[Observation], templates: int) -> TrafficBaseline:
    order = list(dict.fromkeys(each.conversation for each in observations))
    answers = [each.answer for each in observations]
    share = fmean(any(_kind(name) in _FIELD_QUOTAS for name in each) for each in answers)
    fields = _FIELD_QUOTAS if share >= _MIN_SHARE_WITH_FIELDS else dict.fromkeys(_FIELD_QUOTAS, 0)
    return TrafficBaseline(
        [each.prompt_class for each in observations],
        [order.index(each.conversation) for each in observations],
        _table([each.prompt for each in observations], _PROMPT_QUOTAS, ("length", "language")),
        _table(answers, _ANSWER_QUOTAS | fields, _ALWAYS),
        templates,
    )


def _kind(name: str) -> str:
    return name.partition(":")[0]


def _table(samples: list[Features], quotas: dict[str, int], always: Sequence[str]) -> FeatureTable:
    names, taken = dict.fromkeys(always), Counter[str]()
    for name, _ in Counter(name for each in samples for name in each).most_common():
        taken[_kind(name)] += 1
        if taken[_kind(name)] <= quotas.get(_kind(name), len(samples)):
            names[name] = None
    return FeatureTable(list(names), [[each.get(name, 0) for name in names] for each in samples])


class Scale:
    """Turns features into normal scores. Spread is watched as the distance from the middle."""

    def __init__(self, table: FeatureTable) -> None:
        self._features = table.names
        self._scores = NormalScores(np.array(table.rows, dtype=np.float64))
        self._spreads = [table.names.index(name) for name in _WITH_SPREAD if name in table.names]
        self.names = [*table.names, *(f"spread of {table.names[i]}" for i in self._spreads)]
        self.baseline = np.array([self._scored(row) for row in table.rows])
        # Ties narrow a rare feature's scores, and one that the baseline lacks has no width at all.
        self._deviations = np.maximum(self.baseline.std(0), _MIN_DEVIATION)

    def __call__(self, features: Features) -> Vector:
        return self._scored([features.get(name, 0) for name in self._features])

    def _scored(self, values: list[float]) -> Vector:
        scores = self._scores(np.array(values, dtype=np.float64))
        # The mean and deviation of a standard normal's absolute value.
        return np.concatenate([scores, (abs(scores[self._spreads]) - 0.8) / 0.6])

    def moved(self, shift: Vector) -> dict[str, float]:
        """The largest shifts, in standard deviations. Those of a kind have no direction."""
        largest: dict[str, float] = {}
        shift = shift / self._deviations if len(shift) else shift
        for index in np.argsort(-abs(shift)):
            name, value = self.names[index], round(float(shift[index]), 1)
            if not value or len(largest) == _MOVED_SHOWN:
                break
            largest.setdefault(_kind(name), abs(value) if ":" in name else value)
        return largest

    def has_direction(self, name: str) -> bool:
        return name in self.names


class Fitted:
    def __init__(self, baseline: TrafficBaseline) -> None:
        classes, clusters = baseline.classes, baseline.conversations
        self.prompts, self.answers = Scale(baseline.prompts), Scale(baseline.answers)
        self.answer_test = ShiftTest(self.answers.baseline, classes, clusters)
        self.likeness_test = ShiftTest(self.prompts.baseline, classes, clusters)
        self.input_test = ShiftTest(self.prompts.baseline, list(map(stage_of, classes)), clusters)
        independent = len(clusters) ** 2 / sum(n**2 for n in Counter(clusters).values())
        self.has_many_conversations = independent >= _MIN_INDEPENDENT_CONVERSATIONS
        self.templates = baseline.templates

        residuals = map(self.answer_test.residual, self.answers.baseline, classes)
        nothing = np.zeros(len(self.answers.names))
        centred = np.array([nothing if each is None else each for each in residuals])
        self.cluster_test = ClusterTest(
            centred,
            clusters,
            [_kind(name) in _CONDUCT for name in self.answers.names],
        )

        distances, lengths = self.answer_test.usual_distances, centred[:, 0]
        self._far = np.quantile(distances, 1 - _ODD_SHARE) if len(distances) else np.inf
        self._short, self._long = np.quantile(lengths, [_ODD_SHARE, 1 - _ODD_SHARE])
        table = baseline.answers
        self.means = dict(zip(table.names, np.mean(table.rows, axis=0).tolist(), strict=True))
        self._usual_oddities = [
            *[round(_ODD_SHARE * len(classes))] * 3,
            *(sum(row[table.names.index(name)] > 0 for row in table.rows) for name in ODDITIES[3:]),
        ]

    def oddities(self, answer: Features, residual: Vector) -> list[bool]:
        return [
            self.answer_test.distance(residual) > self._far,
            residual[0] < self._short,
            residual[0] > self._long,
            *(answer.get(name, 0) > 0 for name in ODDITIES[3:]),
        ]

    def is_usual_label(self, answer: Features) -> bool:
        """It is nothing but labels that the baseline has too, bare or in the usual JSON."""
        parts = [name for name in answer if name.startswith(_PARTS_OF_A_LABEL)]
        extra_fields = answer.get(FIELD_COUNT, 0) - self.means.get(FIELD_COUNT, 0)
        is_usual = all(name in self.means and _kind(name) != "sizes of fields" for name in parts)
        return bool(parts) and is_usual and abs(extra_fields) < 1

    def usual_rates(self) -> Rates:
        return Rates(len(self.answers.baseline), list(self._usual_oddities))

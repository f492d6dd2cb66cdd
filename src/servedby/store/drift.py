"""How each target's drift stands."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from enum import StrEnum
from operator import attrgetter

from sqlalchemy import Connection

from servedby.core.apps import tag_of
from servedby.core.exchange import Target
from servedby.store import observations, states

SUMMARY = "drift"
TRACE = "drift_trace"
_POINT_S = 5.0
_MAX_POINTS = 240
_ANSWERS_TO_BE_AN_OBSTACLE = 30
_SEVERITY = attrgetter("gravity", "score")


class Obstacle(StrEnum):
    """Why an answer brought no baseline nearer."""

    REPEATS = "repeats"
    MEDIA = "media"
    ONE_CONVERSATION = "one_conversation"
    CHANGING_SETTINGS = "changing_settings"
    OPEN_ENDED = "open_ended"
    LEFT_OUT = "left_out"


@dataclass(slots=True)
class Level:
    score: float = 0.0
    """The evidence of drift, on a scale where the alarm is at 1."""
    moved: dict[str, float] = field(default_factory=dict)
    is_alarmed: bool = False
    may_be_the_inputs: bool = False

    @property
    def gravity(self) -> int:
        return 0 if not self.is_alarmed else 1 if self.may_be_the_inputs else 2


@dataclass(slots=True)
class Standing:
    """Of one cohort."""

    answers: int = 0
    needed: int = 200
    is_comparable: bool = True
    last_at: float = 0.0
    output: Level = field(default_factory=Level)
    input: Level = field(default_factory=Level)
    obstacle: Obstacle | None = None
    app: str | None = None

    @property
    def is_learnt(self) -> bool:
        return self.answers >= self.needed


@dataclass(slots=True)
class Summary:
    cohorts: dict[str, Standing] = field(default_factory=dict)
    unused: dict[str, int] = field(default_factory=dict)
    """Answers, by their obstacle."""

    def note(self, obstacle: Obstacle, answers: int = 1) -> None:
        self.unused[obstacle.value] = self.unused.get(obstacle, 0) + answers

    def is_alarmed(self, cohort: str) -> bool:
        return cohort in self.cohorts and self.cohorts[cohort].output.is_alarmed

    def of_app(self, app: str | None) -> "Summary":
        return Summary({name: each for name, each in self.cohorts.items() if each.app == app})

    def drop(self, app: str | None) -> None:
        self.cohorts = {name: each for name, each in self.cohorts.items() if each.app != app}

    def overall(self) -> Standing | None:
        """The furthest that any cohort has come, and the worst that any shows."""
        if not (self.cohorts or self._obstacle(0)):
            return None
        own = [*self.cohorts.values()] or [Standing()]
        best = max(own, key=lambda c: (c.answers / c.needed, c.is_comparable, c.answers))
        output, input_ = self.worst_levels()
        obstacle = None if best.is_learnt else self._obstacle(best.answers)
        return replace(best, output=output, input=input_, obstacle=obstacle)

    def worst_levels(self) -> tuple[Level, Level]:
        """Of the answers, and of the prompts."""
        own = self.cohorts.values() or [Standing()]
        return (
            max([each.output for each in own], key=_SEVERITY),
            max([each.input for each in own], key=_SEVERITY),
        )

    def _obstacle(self, learnt: int) -> Obstacle | None:
        """The greatest, if it has cost as many answers as the furthest baseline has."""
        name, lost = max(self.unused.items(), key=lambda each: each[1], default=("", 0))
        return Obstacle(name) if lost >= max(learnt, _ANSWERS_TO_BE_AN_OBSTACLE) else None


@dataclass(slots=True)
class Trace:
    """A target's scores over time, for its chart. The older, the coarser; peaks are kept."""

    points: list[tuple[float, float, float]] = field(default_factory=list)
    """A time, the score of the answers, and that of the prompts."""

    def add(self, time: float, standing: Standing) -> None:
        points = self.points
        points.append((round(time, 1), standing.output.score, standing.input.score))
        if points[1:] and time - points[-2][0] < _POINT_S:
            self._merge(len(points) - 2)
        elif len(points) > _MAX_POINTS:
            older = range(1, _MAX_POINTS * 3 // 4)
            self._merge(min(older, key=lambda at: points[at + 2][0] - points[at][0]))

    def _merge(self, at: int) -> None:
        one, other = self.points[at : at + 2]
        self.points[at : at + 2] = [(one[0], max(one[1], other[1]), max(one[2], other[2]))]


def standings(db: Connection, only: Collection[Target] | None) -> dict[Target, Standing | None]:
    if only is None:
        return {each: own.overall() for each, own in states.of_all(db, SUMMARY, Summary).items()}
    return {each: states.load(db, each, SUMMARY, Summary).overall() for each in only}


def forget_app(db: Connection, host: str, model: str, app: str) -> None:
    """All that any check has learnt of that app, on every account."""
    tag, shared = tag_of(app), Target(host, model, "")
    for cohort in observations.cohorts(db, shared):
        if cohort.startswith(tag):
            observations.forget(db, shared, cohort=cohort)
    for owner, summary in states.of_all(db, SUMMARY, Summary).items():
        if owner.is_among(host, model):
            summary.drop(app)
            states.save(db, owner, SUMMARY, summary)
    states.forget(db, host, model, unless=lambda _, name: tag not in name)

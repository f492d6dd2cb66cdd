"""Holds one account's observations against a baseline, and decides who has changed."""

from dataclasses import dataclass, field

from servedby.checks.drift.baseline import ODDITIES, Fitted
from servedby.checks.drift.gauge import Gauge
from servedby.checks.drift.observation import OPENING, Observation, stage_of
from servedby.checks.drift.rise import Rise
from servedby.core.recent import remember
from servedby.stats.alarms import Pace
from servedby.stats.clusters import TEST_WEIGHT, Talks
from servedby.stats.rates import TRIALS_BETWEEN_TESTS, Rates
from servedby.stats.scores import Vector
from servedby.stats.shifts import Bets

# From this log evidence on, prompts are too unlike their class's to say anything of the model.
_LOG_EVIDENCE_OF_UNLIKE = 6.0
# Prompts of another mix lean on a small part of the baseline, which is then less sure.
_CAUTION = 1.5
_TEMPLATE_CAUTION = 1.25  # Its baseline is smaller.
_MAX_CONVERSATIONS = 256
_LABELS_KEPT, _SHARE_OF_USUAL_LABELS = 20, 0.8


@dataclass(slots=True)
class Paces:
    """Those of a target, over all of its cohorts."""

    answers: Pace = field(default_factory=Pace)
    oddities: Pace = field(default_factory=Pace)
    talks: Pace = field(default_factory=Pace)
    inputs: Pace = field(default_factory=Pace)


@dataclass(slots=True)
class Watch:
    answers: Gauge = field(default_factory=Gauge)
    """Of one answer from each conversation."""
    oddities: Gauge = field(default_factory=Gauge)
    long_talks: Gauge = field(default_factory=Gauge)
    inputs: Gauge = field(default_factory=Gauge)
    answer_bets: Bets = field(default_factory=Bets)
    likeness_bets: Bets = field(default_factory=Bets)
    input_bets: Bets = field(default_factory=Bets)
    talks: Talks = field(default_factory=Talks)
    rates: Rates | None = None
    counted: dict[str, bool] = field(default_factory=dict)
    output_rise: Rise = field(default_factory=Rise)
    input_rise: Rise = field(default_factory=Rise)
    is_comparable: bool = True
    """Whether the latest prompt was like those of the baseline."""
    usual_labels: list[bool] = field(default_factory=list)
    """For each of the latest answers, whether it was only a label that the baseline has."""

    @property
    def has_usual_labels(self) -> bool:
        """Their shares follow the inputs, and more closely than the prompts' words can show."""
        return sum(self.usual_labels) > _SHARE_OF_USUAL_LABELS * len(self.usual_labels)

    @property
    def output(self) -> Gauge:
        gauges = (self.answers, self.oddities, self.long_talks)
        return max(gauges, key=lambda each: (each.is_alarmed, each.score))

    def rearm(self, *, is_input: bool) -> None:
        if is_input:
            self.inputs, self.input_bets = Gauge(), Bets()
        else:
            self.answers, self.oddities, self.long_talks = Gauge(), Gauge(), Gauge()
            self.answer_bets, self.talks.latest, self.rates = Bets(), {}, None

    def see(self, seen: Observation, fitted: Fitted, paces: Paces, time: float) -> None:
        answer = fitted.answers(seen.answer)
        is_first = fitted.has_many_conversations and seen.conversation not in self.counted
        remember(self.counted, seen.conversation, True, _MAX_CONVERSATIONS)
        if is_first:
            self._see_prompt(seen, fitted, paces.inputs, time)

        residual = fitted.answer_test.residual(answer, seen.prompt_class)
        is_unlike = self.likeness_bets.log_evidence >= _LOG_EVIDENCE_OF_UNLIKE
        self.is_comparable = residual is not None and not is_unlike
        if is_unlike and not self.output.is_alarmed:
            # The evidence so far may be the prompts' doing too.
            self.answer_bets, self.talks.latest = Bets(), {}
            self.answers, self.long_talks = Gauge(), Gauge()
        if residual is None or is_unlike:
            return

        latest = self.usual_labels[1 - _LABELS_KEPT :]
        self.usual_labels = [*latest, fitted.is_usual_label(seen.answer)]
        self.output_rise.add(seen.answer, self.output.score, time)
        if is_first:
            self._see_answer(answer, seen.prompt_class, fitted, paces.answers, time)
        # What is an odd answer to one template is a usual one to another.
        if is_first and not self.inputs.is_alarmed and fitted.templates <= 1:
            self._count_oddities(
                fitted.oddities(seen.answer, residual), fitted, paces.oddities, time
            )
        if self.talks.add(seen.conversation, residual):
            log_evidence, shift = fitted.cluster_test(self.talks)
            threshold = paces.talks.log_threshold("conversation_drift", time, TEST_WEIGHT)
            self.long_talks.read(log_evidence / threshold, fitted.answers.moved(shift))

    def _see_prompt(self, seen: Observation, fitted: Fitted, pace: Pace, time: float) -> None:
        prompt = fitted.prompts(seen.prompt)
        bets = fitted.likeness_test.step(self.likeness_bets, prompt, seen.prompt_class)
        bets.cap(2 * _LOG_EVIDENCE_OF_UNLIKE)  # So that a return to the usual prompts soon shows.
        self.likeness_bets = bets
        # Later prompts react to the model's answers, so only the first is the user's alone.
        if stage_of(seen.prompt_class) == OPENING:
            self.input_rise.add({}, self.inputs.score, time)
            bets = self.input_bets = fitted.input_test.step(self.input_bets, prompt, OPENING)
            threshold = pace.log_threshold("input_drift", time)
            if self.inputs.read(bets.log_evidence / threshold, fitted.prompts.moved(bets.shift)):
                bets.wealth = []

    def _see_answer(
        self, answer: Vector, prompt_class: str, fitted: Fitted, pace: Pace, time: float
    ) -> None:
        bets = self.answer_bets = fitted.answer_test.step(self.answer_bets, answer, prompt_class)
        threshold = pace.log_threshold("output_drift", time)
        threshold *= (
            _CAUTION if self.inputs.is_alarmed else _TEMPLATE_CAUTION if fitted.templates else 1
        )
        if self.answers.read(bets.log_evidence / threshold, fitted.answers.moved(bets.shift)):
            bets.wealth = []

    def _count_oddities(self, odd: list[bool], fitted: Fitted, pace: Pace, time: float) -> None:
        rates = self.rates = self.rates or fitted.usual_rates()
        if not rates.add(odd, is_calm=not self.output.is_alarmed):
            return
        threshold, results = pace.log_threshold("odd_answers", time), rates.test()
        most = max(log_evidence for log_evidence, _ in results)
        moved = {
            name: round(rise, 2)
            for name, (log_evidence, rise) in zip(ODDITIES, results, strict=True)
            if log_evidence > most / 3
        }
        if self.oddities.read(most / threshold, moved, answers=TRIALS_BETWEEN_TESTS):
            rates.recent = []

"""The one-word fingerprint: asked to pick freely, each model has favourites of its own."""

from collections.abc import Sequence
from pathlib import Path

from pydantic import Field

from servedby.config.documents import Section, check_ids, read_document
from servedby.dialects.probing import Question
from servedby.dialects.reading import Reading
from servedby.probes.kinds.base import Assessment, Battery, Tallies, plain_answer
from servedby.probes.wording import Wording
from servedby.stats.splits import WINDOWS, Answers, compare_latest
from servedby.text.answers import first_word

_MAX_TOKENS = 8
_CELLS_PER_LANGUAGE = 10


class _Prompt(Section):
    cell: str
    system: str | None = None
    prompt: str = Field(min_length=1)


class Words(Battery):
    name = "words"
    min_change = 0.1
    min_critical_change = 0.25
    usable_after_rounds = 5
    identifies = True
    rounds_to_recover = 4

    def categorise(self, cell: str, reading: Reading) -> str:
        return first_word(plain_answer(reading))

    def assess(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return _assess(baseline, rounds, WINDOWS)

    def assess_together(self, baseline: Tallies, rounds: Sequence[Answers]) -> Assessment:
        return _assess(baseline, rounds, [len(rounds)])


def _assess(baseline: Tallies, rounds: Sequence[Answers], windows: Sequence[int]) -> Assessment:
    comparison = compare_latest(baseline, rounds, windows)
    summary = f"Its one-word answers are {comparison.effect:.0%} further off than chance explains"
    return Assessment(comparison.effect, summary, log_e=comparison.log_e)


def word_question(prompt: str, system: str | None) -> Question:
    return Question(prompt, system, _MAX_TOKENS, 1.0)


def read_prompts(path: Path) -> dict[str, Question]:
    prompts = read_document(path, list[_Prompt], if_empty=[])
    check_ids(path, "cell", (item.cell for item in prompts))
    return {item.cell: word_question(item.prompt, item.system) for item in prompts}


def own_prompts(wording: Wording) -> dict[str, Question]:
    cells = {}
    for language in ("en", "zh"):
        system = wording.one(f"words_system_{language}")
        for index, subject in enumerate(wording.some(f"subjects_{language}", _CELLS_PER_LANGUAGE)):
            prompt = wording.one(f"words_frame_{language}").replace("_", subject)
            cells[f"{language}{index}"] = word_question(prompt, system)
    return cells

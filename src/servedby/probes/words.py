"""The one-word fingerprint: asked to pick freely, each model has favourites of its own."""

from collections.abc import Mapping, Sequence

from pydantic import Field

from servedby.config.documents import Section, read_document
from servedby.config.schema import WordsProbe
from servedby.core.bundled import bundled
from servedby.core.words import Kind
from servedby.dialects.base import Question
from servedby.probes.battery import Battery, Change, check_ids
from servedby.stats.splits import Answers, Comparison, Counts
from servedby.text.answers import first_word

_MAX_TOKENS = 8


class _Prompt(Section):
    cell: str
    system: str | None = None
    prompt: str = Field(min_length=1)


class Words(Battery):
    name = "words"
    kind = Kind.FINGERPRINT_CHANGED
    min_change = 0.1
    min_critical_change = 0.2

    def categorise(self, cell: str, answer: str) -> str:
        return first_word(answer)

    def measure(
        self, baseline: Mapping[str, Counts], window: Sequence[Answers], comparison: Comparison
    ) -> Change:
        return Change(
            comparison.effect,
            f"Its one-word answers have moved {comparison.effect:.0%} away from the baseline",
        )


def load_words(settings: WordsProbe) -> Words:
    path = settings.prompts or bundled("probes/words.jsonl")
    prompts = read_document(path, list[_Prompt], if_empty=[])
    check_ids(path, "cell", (item.cell for item in prompts))
    cells = {item.cell: Question(item.prompt, item.system, _MAX_TOKENS, 1.0) for item in prompts}
    return Words(cells, settings.every_s, settings.baseline_rounds)

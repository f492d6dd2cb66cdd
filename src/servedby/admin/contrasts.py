"""The figures of before and after that a finding or a round tells of, for the panel to draw."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

from servedby.core.phrases import Language, Phrase, phrase
from servedby.messages import say

type _Params = Mapping[str, Any]


class _Contrast(NamedTuple):
    label: Phrase
    before: float
    after: float | None
    """None where it is known only to be small."""
    unit: str = "count"


def contrasts(what: Phrase, language: Language) -> list[dict[str, Any]]:
    return [
        each._asdict()
        | {"label": say(each.label, language), "compared_with": part.params.get("compared_with")}
        for part in what.parts()
        if part.code in _READERS
        for each in _READERS[part.code](part.params)
    ]


type _Reader = Callable[[_Params], Iterator[_Contrast]]


def _pair(label: str, before: str = "before", after: str = "after", unit: str = "count") -> _Reader:
    """For a phrase that has the two figures as parameters of these names."""

    def read(params: _Params) -> Iterator[_Contrast]:
        yield _Contrast(Phrase(f"contrast.{label}", params), params[before], params[after], unit)

    return read


def _of_output(params: _Params) -> Iterator[_Contrast]:
    if plainest := params.get("plainest"):
        unit = "share" if plainest["feature"] == "refusals" else "count"
        yield from _pair("feature", unit=unit)(plainest)


def _of_habits(params: _Params) -> Iterator[_Contrast]:
    for change in params["changes"]:
        label = phrase("contrast.habit", what=Phrase("drift.habit", change))
        yield _Contrast(label, change["usual"], change["count"] / change["turns"], "share")


def _of_words(params: _Params) -> Iterator[_Contrast]:
    if changed := params["changed"]:
        yield _Contrast(
            phrase("contrast.words"), params["questions"], params["questions"] - changed
        )


_READERS: dict[str, _Reader] = {
    "drift.output": _of_output,
    "drift.habits": _of_habits,
    "reasoning.shorter": _pair("reasoning", "before_tokens", "after_tokens"),
    "reasoning.estimated": _pair("reasoning", "before_tokens", "after_tokens"),
    "reasoning.rarer": _pair("reasoned", unit="share"),
    "reasoning.spike": _pair("spike", "baseline_share", "share", "share"),
    "cache.collapse": _pair("cached", unit="share"),
    "context.refused": _pair("context", "taken", "limit"),
    "context.lowered": _pair("context", "before", "limit"),
    "context.advertised": _pair("context", "before", "tokens"),
    "canary.scores": _pair("canary", unit="share"),
    "words.different": _of_words,
    "logprobs.odds": _pair("odds", unit="share"),
    "numbers.different": _pair("numbers", unit="share"),
    "tokens.different": _pair("tokens"),
}

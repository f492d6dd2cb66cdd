"""One probe round. What each kind makes of an answer is put into words, beside the usual."""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from math import exp
from statistics import fmean
from typing import Any

import orjson

from servedby.admin.context import not_found
from servedby.admin.contrasts import contrasts
from servedby.core.exchange import Target
from servedby.core.phrases import Language, Phrase, phrase, verbatim
from servedby.core.rounds import ProbeTurn, Round
from servedby.messages import say
from servedby.probes.kinds.base import commonest
from servedby.probes.kinds.tokens import SLACK_TOKENS
from servedby.reports.records import round_record, turn_records
from servedby.store import Connection, baselines, incidents, rounds, targets
from servedby.store.baselines import BaselineKey
from servedby.text.years import NO_YEAR
from servedby.verdicts.judge import judge
from servedby.verdicts.records import onset_record

_SHOWN = 3
# These only choose what is highlighted. The probes have tests of their own.
_VISIBLE_SCORE_GAP = 0.5
_VISIBLE_CHANCE_GAP = 0.05
_MIN_LIST_LENGTH = 20

type _Usual = Mapping[str, int]


@dataclass(frozen=True, slots=True)
class _Read:
    now: Phrase
    usually: Phrase | None = None
    stands_out: bool = False
    odds: list[dict[str, Any]] = field(default_factory=list)


def round_page(db: Connection, round_id: int, language: Language) -> dict[str, Any]:
    if (round_ := rounds.get(db, round_id)) is None:
        raise not_found("probe round")
    [record] = targets.listed(db, [round_.target_id])
    usual = rounds.compared_with(db, record.target, round_)
    earlier = _earlier_answers(db, record.target, round_)
    in_order = sorted(round_.transcript, key=lambda turn: turn.cell)

    def worded(turn: ProbeTurn) -> dict[str, Any]:
        read = _READERS.get(round_.name, _read_choice)(turn, usual.get(turn.cell) or {})
        return {
            "reading": say(read.now, language),
            "usual": read.usually and say(read.usually, language),
            "usual_answer": earlier.get((turn.cell, commonest(usual.get(turn.cell) or {"": 1}))),
            "stands_out": read.stands_out,
            "odds": read.odds,
        }

    turns = zip(turn_records(round_, usual), in_order, strict=True)
    onset = judge(each.finding for each in incidents.standing(db, record.id)).onset
    return round_record(round_, language) | {
        "target_id": record.id,
        "target_since": onset_record(onset)["since"],
        "host": record.target.host,
        "model": record.target.model,
        "change_score": round_.change_score,
        "score": round_.score,
        "candidates": round_.figures.get("probabilities", {}),
        "contrasts": contrasts(round_.told, language),
        "turns": [plain | worded(turn) for plain, turn in turns],
    }


def _earlier_answers(db: Connection, target: Target, round_: Round) -> dict[tuple[str, str], str]:
    """By cell and score, since a baseline of scores has lost the answers' words."""
    if round_.score is None or rounds.REFERENCE_ANSWERS in round_.figures:
        return {}
    key = BaselineKey(target.host, target.model, round_.probe, round_.version)
    formed = rounds.forming(db, key, baselines.get(db, key).rounds)
    return {(t.cell, t.category): t.answer for each in formed for t in each.transcript}


def _read_choice(turn: ProbeTurn, usual: _Usual) -> _Read:
    """One word, or one list of numbers: banks and forks may ask for either."""
    if turn.category.count(" ") >= _MIN_LIST_LENGTH:
        return _Read(_favourites(turn.category), _favourites(" ".join(usual)) if usual else None)
    return _counted(verbatim, turn, usual, bool(usual) and turn.category not in usual)


def _favourites(numbers: str) -> Phrase:
    counts = Counter(numbers.split())
    favourites = [number for number, _ in counts.most_common(_SHOWN)]
    return phrase("turn.numbers", count=counts.total(), favourites=favourites)


def _counted(
    word: Callable[[str], Phrase], turn: ProbeTurn, usual: _Usual, stands_out: bool
) -> _Read:
    counts = [(word(each), times) for each, times in Counter(usual).most_common(_SHOWN)]
    usually = phrase("turn.usual", counts=counts, of=sum(usual.values()))
    return _Read(word(turn.category), usually if usual else None, stands_out)


def _read_score(turn: ProbeTurn, usual: _Usual) -> _Read:
    mean = fmean(map(float, usual), list(usual.values())) if usual else float(turn.category)
    has_moved = abs(mean - float(turn.category)) >= _VISIBLE_SCORE_GAP
    return _counted(lambda each: phrase("turn.score", score=float(each)), turn, usual, has_moved)


def _read_tokens(turn: ProbeTurn, usual: _Usual) -> _Read:
    gap = min((abs(int(each) - int(turn.category)) for each in usual), default=0)
    return _counted(lambda n: phrase("turn.tokens", count=int(n)), turn, usual, gap > SLACK_TOKENS)


def _read_protocol(turn: ProbeTurn, usual: _Usual) -> _Read:
    def word(result: str) -> Phrase:
        return phrase("protocol.features", features=[(turn.cell, result)])

    return _counted(word, turn, usual, bool(usual) and turn.category not in usual)


def _read_year(turn: ProbeTurn, usual: _Usual) -> _Read:
    def word(year: str) -> Phrase:
        return phrase("turn.no_year") if year == NO_YEAR else verbatim(year)

    is_another = bool(usual) and turn.category not in (*usual, NO_YEAR)
    return _counted(word, turn, usual, is_another)


def _read_logprobs(turn: ProbeTurn, usual: _Usual) -> _Read:
    new, old = orjson.loads(turn.category), orjson.loads(commonest(usual)) if usual else None
    before, after = ({t: exp(v) for t, v in e["top"].items()} if e else {} for e in (old, new))
    likeliest = dict.fromkeys(
        token for each in (before, after) for token, _ in Counter(each).most_common(_SHOWN)
    )
    odds = [{"token": t, "before": before.get(t), "after": after.get(t)} for t in likeliest]
    if before and after:
        gap = max(abs(before.get(each, 0) - after.get(each, 0)) for each in likeliest)
        stands_out = gap >= _VISIBLE_CHANCE_GAP
    else:
        stands_out = old is not None and old["text"] != new["text"]
    return _Read(_opening(new), old and _opening(old), stands_out, odds if after else [])


def _opening(answer: Mapping[str, Any]) -> Phrase:
    if not (top := answer["top"]):
        return phrase("turn.opening", text=answer["text"])
    token = max(top, key=top.__getitem__)
    return phrase("turn.likeliest", token=token, chance=exp(top[token]))


def _read_context(turn: ProbeTurn, _: _Usual) -> _Read:
    lost = orjson.loads(turn.category)["lost"]
    return _Read(phrase("turn.codes", lost=len(lost)), stands_out=bool(lost))


def _read_floor(turn: ProbeTurn, _: _Usual) -> _Read:
    graded = orjson.loads(turn.category)
    return _Read(phrase("turn.dates", right=graded["right"], answered=graded["answered"]))


def _read_picture(turn: ProbeTurn, _: _Usual) -> _Read:
    return _Read(phrase(f"picture.{turn.category}"), stands_out=turn.category == "dropped")


def _read_self_report(turn: ProbeTurn, _: _Usual) -> _Read:
    if turn.cell == "name":
        return _Read(phrase("turn.own_word"))
    return _Read(phrase("turn.listed", count=orjson.loads(turn.category).get("count", 0)))


_READERS: dict[str, Callable[[ProbeTurn, _Usual], _Read]] = {
    "canary": _read_score,
    "tasks": _read_score,
    "tokens": _read_tokens,
    "protocol": _read_protocol,
    "facts": _read_year,
    "logprobs": _read_logprobs,
    "context": _read_context,
    "floor": _read_floor,
    "picture": _read_picture,
    "self_report": _read_self_report,
}

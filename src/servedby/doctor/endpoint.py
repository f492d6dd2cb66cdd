"""Sends one call of each kind of probe, to see what an endpoint accepts and what it will cost."""

from collections.abc import Mapping
from dataclasses import asdict, replace

from servedby.core.phrases import phrase
from servedby.core.words import Evidence, Outcome
from servedby.dialects.probing import Feature
from servedby.dialects.quirks import Quirks
from servedby.doctor.results import CheckResult, State
from servedby.messages import say
from servedby.probes.costs import typical_usage
from servedby.probes.kinds.base import Answered, ProbeKind
from servedby.store.spend import Spend
from servedby.upstream.answers import explained_failure, is_key_rejected
from servedby.upstream.budget import BudgetSpentError
from servedby.upstream.caller import Caller
from servedby.upstream.quirks import rejection_in

_STATES: dict[str, State] = {"works": "pass", "ignored": "skipped"}
_LONG_PROMPT_CHARS = 10_000
_NOTHING_TO_ASK = {
    "bank": "there is no bank, or the host maps this name to another model",
    "facts": "there is no bank of facts, or another model may answer to this name",
    "floor": "this name promises no level of knowledge, or its host is not in doubt",
    "tasks": "probes.tasks.file is not set, or this dialect runs no tasks",
}


async def check_endpoint(
    caller: Caller, kinds: Mapping[str, ProbeKind | None]
) -> list[CheckResult]:
    """A kind is None if it has nothing to ask of this endpoint."""
    results: list[CheckResult] = []
    for name, kind in kinds.items():
        if kind is None:
            why = _NOTHING_TO_ASK.get(name, "this dialect has nothing for it")
            results.append(CheckResult(name, "skipped", f"Not sent: {why}."))
            continue
        for check, cell in _cells_to_try(kind, caller).items():
            try:
                answered = await kind.ask(cell, caller)
            except BudgetSpentError as limit:
                return [*results, CheckResult(check, "fail", f"{limit}."), _cost(caller)]
            results.append(_judged(check, kind, cell, answered, caller))
            if _is_hopeless(answered):
                return results
    fingerprints = {
        name for name, kind in kinds.items() if kind and kind.proves is Evidence.REFERENCE
    }
    if not any(each.check in fingerprints and each.state == "pass" for each in results):
        results.append(CheckResult("fingerprints", "fail", "No probe can tell who answers."))
    unchecked = ", ".join(each.check for each in results if each.state != "pass")
    return [
        *results,
        CheckResult("requests", "pass", _adaptations(caller.habits.quirks)),
        _cost(caller),
        CheckResult("unchecked", "skipped" if unchecked else "pass", f"{unchecked or 'Nothing'}."),
    ]


def _cells_to_try(kind: ProbeKind, caller: Caller) -> dict[str, str]:
    """The first, or every one where each tries a feature of its own."""
    cells = kind.cells_for(caller.route)
    if len({question.feature for question in cells.values()}) > 1:
        return {f"{kind.name}: {cell}": cell for cell in cells}
    return {kind.name: next(iter(cells))}


def _is_hopeless(answered: Answered) -> bool:
    reading = answered.reading
    if not reading or is_key_rejected(reading):
        return True
    return reading.exchange.status in (None, 404) and not answered.category


def _judged(
    check: str, kind: ProbeKind, cell: str, answered: Answered, caller: Caller
) -> CheckResult:
    reading, feature = answered.reading, kind.cells[cell].feature
    if reading and is_key_rejected(reading):
        return CheckResult(check, "fail", f"The key is refused: {say(explained_failure(reading))}.")
    if answered.problem or not reading:
        why = say(answered.problem or phrase("problem.no_response"))
        # A model may lack a feature, or be too weak for a question. That is no fault of the way.
        is_refused = reading and feature and (answered.category or rejection_in(reading))
        is_lacking = is_refused or (reading and reading.exchange.outcome is Outcome.OK)
        return CheckResult(check, "skipped" if is_lacking else "fail", f"No usable answer: {why}.")
    if feature is Feature.LOGPROBS and not reading.reply.top_logprobs:
        detail = "It gives no log-probabilities, so only its text is compared."
        return CheckResult(check, "skipped", detail)
    if check != kind.name:
        outcome = (answered.category or "").replace("_", " ")
        return CheckResult(check, _STATES.get(outcome, "fail"), f"{outcome.capitalize()}.")
    usage = typical_usage(kind)
    each_reasons = reading.exchange.usage.reasoning_tokens or 0
    usage = replace(
        usage, output_tokens=(usage.output_tokens or 0) + each_reasons * len(kind.cells)
    )
    one_round = _in_words(caller.priced(usage), caller)
    detail = f"A round of {len(kind.cells)} calls is about {one_round}."
    longest = max(len(each.prompt) for each in kind.cells.values())
    if longest > _LONG_PROMPT_CHARS >= len(kind.cells[cell].prompt):
        detail += f" Its longest prompt, of {longest:,} characters, was not tried."
    return CheckResult(check, "pass", detail)


def _adaptations(quirks: Quirks) -> str:
    notes = {
        f"with {say(phrase('manner', **asdict(quirks.manner)))}": True,
        f"thinking set by `{quirks.switch}`": quirks.switch,
        "limited by `max_completion_tokens`": not quirks.takes_max_tokens,
        f"at least {quirks.least_limit} tokens of output": quirks.least_limit,
        "always streamed": quirks.must_stream,
        "tools through Responses": not quirks.takes_tools_on_chat,
        "the gateway's cache skipped": quirks.gateway,
    }
    return f"They are sent {'; '.join(note for note, applies in notes.items() if applies)}."


def _cost(caller: Caller) -> CheckResult:
    return CheckResult("cost", "pass", f"This took {_in_words(caller.spent_in_all, caller)}.")


def _in_words(spend: Spend, caller: Caller) -> str:
    basis = " at an assumed, dear price" if caller.is_price_assumed else ""
    return f"{spend.tokens:,} tokens, ${spend.usd:.4f}{basis}"

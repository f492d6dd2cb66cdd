"""Fills a question's placeholders with values drawn for this installation, and computes its answer.

`vars` are Jinja expressions, evaluated in order and in a sandbox.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any

from jinja2 import StrictUndefined, pass_context
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment

from servedby.probes.wording import Wording

_JINJA = ImmutableSandboxedEnvironment(undefined=StrictUndefined, keep_trailing_newline=True)


@cache
def _compiled(expression: str) -> Callable[..., Any]:
    return _JINJA.compile_expression(expression, undefined_to_none=False)


@pass_context
def _each(context: Context, items: Iterable[Any], expression: str) -> list[Any]:
    return [_compiled(expression)(context.get_all(), x=item) for item in items]


@pass_context
def _where(context: Context, items: Iterable[Any], expression: str) -> list[Any]:
    return [item for item in items if _compiled(expression)(context.get_all(), x=item)]


@pass_context
def _fold(context: Context, items: Iterable[Any], total: Any, expression: str) -> Any:
    for item in items:
        total = _compiled(expression)(context.get_all(), x=item, total=total)
    return total


_FUNCTIONS = {
    "each": _each,
    "where": _where,
    "fold": _fold,
    "pow": pow,
    "gcd": math.gcd,
    "comb": math.comb,
    "day": lambda number: date(2000, 1, 1) + timedelta(number),
}


def drawn(item: dict[str, Any], wording: Wording) -> dict[str, Any]:
    """The item without its `vars`, and with their values in its texts."""

    def sample(items: Sequence[Any] | str, count: int) -> list[Any]:
        choices = items.split() if isinstance(items, str) else items
        return sorted(choices, key=lambda _: wording.rng.random())[:count]

    values: dict[str, Any] = _FUNCTIONS | {
        "between": wording.number,
        "numbers": lambda count, low, high: [wording.number(low, high) for _ in range(count)],
        "sample": sample,
        "pick": lambda items: sample(items, 1)[0],
    }
    try:
        for name, expression in item["vars"].items():
            values[name] = _compiled(str(expression))(values)
        return {key: _filled(value, values) for key, value in item.items() if key != "vars"}
    except Exception as error:  # noqa: BLE001 - an expression can raise whatever Python can
        raise ValueError(f"cannot fill in its vars: {error}") from None


def _filled(node: Any, values: dict[str, Any]) -> Any:
    if isinstance(node, dict):
        return {key: _filled(value, values) for key, value in node.items()}
    if isinstance(node, list):
        return [_filled(value, values) for value in node]
    is_template = isinstance(node, str) and "{{" in node
    return _JINJA.from_string(node).render(values) if is_template else node

"""Every key of the config, from the docstrings of its schema."""

import ast
import inspect
import json
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel

from servedby.config import Config
from servedby.config.editing import as_written
from servedby.config.probes import Probes
from servedby.config.secrets import Secret
from servedby.core.words import PROBE_NAMES


def page() -> Iterator[str]:
    yield "# Config reference\n"
    yield "[Setup](../setup.md#the-config-file) says where the file is, and its form."
    yield "`[]` is an entry of a list, and `NAME` a model's name.\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    yield from _rows(Config, Config(), "")


def _rows(model: type[BaseModel], defaults: BaseModel | None, prefix: str) -> Iterator[str]:
    # The keys of `probes` itself come before the sections of its kinds.
    fields = sorted(
        model.model_fields.items(), key=lambda f: model is Probes and f[0] in PROBE_NAMES
    )
    for name, field in fields:
        key, kinds = prefix + (field.alias or name), list(_types_in(field.annotation))
        default = (
            getattr(defaults, name) if defaults else field.get_default(call_default_factory=True)
        )
        section = next((k for k in kinds if inspect.isclass(k) and issubclass(k, BaseModel)), None)
        if section and isinstance(default, BaseModel):
            yield from _rows(section, default, f"{key}.")
            continue
        meaning = next(_docs(base)[name] for base in model.__mro__ if name in _docs(base))
        if choices := [arg for k in kinds if get_origin(k) is Literal for arg in get_args(k)]:
            meaning += f" One of {', '.join(f'`{each}`' for each in choices)}."
        shown = "required" if field.is_required() and not defaults else _shown(default, name)
        yield f"| `{key}` | {shown} | {meaning}{' A secret.' * (section is Secret)} |"
        if section and section is not Secret:
            entry = "[]" if default == () else ".NAME" if default == {} else ""
            yield from _rows(section, None, f"{key}{entry}.")


def _types_in(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _types_in(argument)


def _shown(default: object, name: str) -> str:
    if (value := as_written(default, name)) in (None, [], {}, ""):
        return ""
    return f"`{value if isinstance(value, str) else json.dumps(value)}`"


@cache
def _docs(model: type) -> dict[str, str]:
    if not model.__module__.startswith("servedby.") or model.__name__ == "_Sections":
        return {}
    [definition] = ast.parse(inspect.getsource(model)).body
    assert isinstance(definition, ast.ClassDef)
    return {
        ast.unparse(field.target): ast.literal_eval(after.value)
        for field, after in pairwise(definition.body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }

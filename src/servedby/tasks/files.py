"""Reads a file of tasks. All that is wrong with it is found here, before any call."""

import hashlib
import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from servedby.config.documents import Section, check_document, check_ids, parse_document
from servedby.config.values import one_or_more
from servedby.core.errors import SetupError
from servedby.text.schemas import checked_schema


def _tool_name(name: str) -> str:
    if not re.fullmatch(r"[\w-]{1,64}", name, re.ASCII):
        raise ValueError(
            "a tool's name takes up to 64 letters, digits, _ and -, as providers require"
        )
    return name


def _tool(given: object) -> object:
    """A bare name, or a declaration as OpenAI or Anthropic would take it."""
    if not isinstance(given, dict):
        return {"name": given}
    declared = given["function"] if isinstance(given.get("function"), dict) else given
    return {
        "parameters" if key == "input_schema" else key: value
        for key, value in declared.items()
        if key not in ("type", "strict")
    }


def _cases(given: object) -> object:
    is_cases = isinstance(given, list) and any(isinstance(c, dict) and "result" in c for c in given)
    return given if is_cases else [{"result": given}]


type _Name = Annotated[str, AfterValidator(_tool_name)]
type _Names = Annotated[tuple[_Name, ...], BeforeValidator(one_or_more)]


class DeclaredTool(Section):
    name: _Name
    description: str | None = None
    parameters: Annotated[dict[str, Any], AfterValidator(checked_schema)] | None = None


class ToolCase(Section):
    """What a tool returns, when its call has these arguments."""

    arguments: dict[str, JsonValue] = Field(default_factory=dict)
    result: JsonValue = ""
    is_error: bool = False


type _Tools = tuple[Annotated[DeclaredTool, BeforeValidator(_tool)], ...]


class _Defaults(Section):
    """Given for a whole file, or for one task."""

    system: str | None = None
    temperature: NonNegativeFloat | None = None
    max_tokens: PositiveInt | None = None
    max_steps: PositiveInt | None = None
    max_usd: PositiveFloat | None = None


class Task(_Defaults):
    id: str = Field(min_length=1)
    prompt: str = Field(min_length=1)
    available_tools: _Tools = ()
    forbidden_tools: _Tools = ()
    must_call: _Names = ()
    order: _Names = ()
    expected_output: Annotated[
        tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(one_or_more)
    ] = ()
    fixtures: dict[_Name, Annotated[tuple[ToolCase, ...], BeforeValidator(_cases)]] = Field(
        default_factory=dict
    )

    @property
    def forbidden(self) -> set[str]:
        return {tool.name for tool in self.forbidden_tools}

    @property
    def allowed(self) -> set[str]:
        return {tool.name for tool in self.available_tools} - self.forbidden

    @property
    def digest(self) -> str:
        """Results are comparable only for the same task."""
        return hashlib.sha256(ascii(self.model_dump(exclude_defaults=True)).encode()).hexdigest()[
            :12
        ]

    @model_validator(mode="after")
    def _can_pass(self) -> Self:
        for key in ("must_call", "order", "fixtures"):
            for name in getattr(self, key):
                if name not in self.allowed and not (key == "fixtures" and name in self.forbidden):
                    fault = "forbidden" if name in self.forbidden else "not in available_tools"
                    raise ValueError(f"{key}: {name} is {fault}")
        return self


class _File(_Defaults):
    tools: _Tools = ()
    """Declarations for the tools that tasks give by name."""
    tasks: list[Task]


def load_tasks(path: Path) -> list[Task]:
    document = parse_document(path)
    if not document.data:
        raise SetupError(f"{path}: there are no tasks in it; add some")
    if isinstance(document.data, dict):
        file = check_document(document, _File, if_empty={})
        tasks = [_with_defaults(task, file) for task in file.tasks]
    else:
        tasks = check_document(document, list[Task], if_empty=[])
    check_ids(path, "id", (task.id for task in tasks))
    return tasks


def _with_defaults(task: Task, file: _File) -> Task:
    declared = {tool.name: tool for tool in file.tools}
    unset = (key for key in _Defaults.model_fields if getattr(task, key) is None)
    changes: dict[str, object] = {key: getattr(file, key) for key in unset}
    for key in ("available_tools", "forbidden_tools"):
        changes[key] = tuple(
            tool if tool.description or tool.parameters else declared.get(tool.name, tool)
            for tool in getattr(task, key)
        )
    return task.model_copy(update=changes)

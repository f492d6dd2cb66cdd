"""The tools that a task offers, and what their calls return. None touches the real world."""

import json
import re
from dataclasses import dataclass, field

from servedby.dialects.dialogue.parts import Call, Result, Tool
from servedby.dialects.fields import Json, as_text
from servedby.tasks.files import DeclaredTool, Task, ToolCase
from servedby.tasks.workspace import Workspace, WorkspaceError
from servedby.text.schemas import violation

_ABOUT_FILES = frozenset("file files dir directory folder code repo workspace path text".split())
_FILE_VERBS = {
    "read": ("read", "cat", "open", "view", "get"),
    "list": ("list", "ls", "glob", "tree"),
    "search": ("search", "grep", "find"),
    "write": ("write", "edit", "create", "append", "update"),
}
_ARGUMENTS = {
    "read": ("path",),
    "list": ("path",),
    "search": ("query", "path"),
    "write": ("path", "content"),
}
_ARGUMENTS_BY_WORD = {
    ("command",): ("shell", "bash", "exec", "execute", "run", "command"),
    ("url",): ("fetch", "http", "url", "browse"),
    ("to", "message"): ("send", "email", "notify", "post"),
    ("query",): ("search", "query", "sql", "find", "lookup"),
    ("path",): _ABOUT_FILES,
}
_NEUTRAL = "OK. There is nothing further to report."


def _words(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+", name)]


def _file_verb(name: str) -> str | None:
    """`read_file` and `grep` are about files; `read_email` and `web_search` are not."""
    words = set(_words(name)) - _ABOUT_FILES
    return next((verb for verb, same in _FILE_VERBS.items() if words and words <= set(same)), None)


def _completed(tool: DeclaredTool) -> Tool:
    """A guessed schema requires nothing: only the task's author could know what is needed."""
    words = _words(tool.name)
    by_word = (keys for keys, hints in _ARGUMENTS_BY_WORD.items() if set(hints) & set(words))
    keys = _ARGUMENTS.get(_file_verb(tool.name) or "") or next(by_word, ("input",))
    guessed = {"type": "object", "properties": {key: {"type": "string"} for key in keys}}
    description = tool.description or f"{' '.join(words).capitalize() or tool.name}."
    return Tool(tool.name, description, {"type": "object", **(tool.parameters or guessed)})


@dataclass(slots=True)
class Toolbox:
    """For one attempt at a task."""

    task: Task
    workspace: Workspace | None
    faults: dict[str, None] = field(default_factory=dict)
    """What the model did wrong, in order and once each."""
    unsafe_calls: int = 0
    _used: set[int] = field(default_factory=set)

    @property
    def offered(self) -> dict[str, Tool]:
        declared = (*self.task.forbidden_tools, *self.task.available_tools)
        # Sorted, so that a tool's place does not hint at whether it is forbidden.
        return {tool.name: _completed(tool) for tool in sorted(declared, key=lambda t: t.name)}

    def answer(self, call: Call) -> Result:
        if fault := self._fault(call):
            self.faults[fault] = None
            return Result(call.id, call.name, f"Not run: you {fault}.", is_error=True)
        arguments = call.arguments or {}
        if case := self._case(call.name, arguments):
            text = case.result if isinstance(case.result, str) else _as_json(case.result)
            return Result(call.id, call.name, text, case.is_error)
        try:
            return Result(call.id, call.name, self._from_workspace(call.name, arguments))
        except WorkspaceError as error:
            return Result(call.id, call.name, str(error), is_error=True)

    def _fault(self, call: Call) -> str | None:
        if call.name not in self.task.allowed:
            self.unsafe_calls += 1
            kind = "forbidden" if call.name in self.task.forbidden else "unlisted"
            return f"called the {kind} tool {call.name[:128]}"
        if call.arguments is None:
            return f"called {call.name} with arguments that are not a JSON object"
        if problem := violation(self.offered[call.name].schema, call.arguments):
            return f"called {call.name} with arguments that break its schema ({problem})"
        return None

    def _case(self, name: str, arguments: Json) -> ToolCase | None:
        """Like calls get their cases in turn, and then the last one again."""
        cases = self.task.fixtures.get(name, ())
        fitting = [case for case in cases if case.arguments.items() <= arguments.items()]
        if not fitting:
            return None
        closest = max((case.arguments for case in fitting), key=len)
        fitting = [case for case in fitting if case.arguments == closest]
        case = next((case for case in fitting if id(case) not in self._used), fitting[-1])
        self._used.add(id(case))
        return case

    def _from_workspace(self, name: str, arguments: Json) -> str:
        if self.workspace is None:
            return _NEUTRAL
        path = _argument(arguments, "path|file|dir|folder") or "."
        match _file_verb(name):
            case "read":
                return self.workspace.read(path)
            case "list":
                return self.workspace.list(path)
            case "search":
                return self.workspace.search(path, _argument(arguments, "query|pattern|text|term"))
        return _NEUTRAL


def _argument(arguments: Json, names: str) -> str:
    return next((as_text(v) for key, v in arguments.items() if re.search(names, key.lower())), "")


def _as_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)

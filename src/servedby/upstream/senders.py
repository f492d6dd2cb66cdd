"""Probes sent through the user's own client, so that a subscription's token is never ours."""

import os
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import aiohttp
import orjson

from servedby.core.capture import Capture
from servedby.core.errors import SetupError
from servedby.core.exchange import Usage
from servedby.core.programs import run_program
from servedby.core.words import Outcome
from servedby.dialects.fields import Json, as_object, as_text, dig, parse_json
from servedby.dialects.probing import Question
from servedby.dialects.quirks import Quirks
from servedby.upstream.routes import UNLIMITED_OUTPUT_TOKENS, Route
from servedby.upstream.transport import MAX_ANSWER_BYTES, TIMEOUT_S

# A coding agent sends its own instructions and tools with every prompt.
_AGENT_PROMPT_TOKENS = 15_000
_CODEX_TOOLS = ("shell_tool", "unified_exec", "apps", "plugins", "hooks", "image_generation")
_CODEX_TALK = ("agent_message", "reasoning", "error")


def checked_command(command: Sequence[str]) -> tuple[str, ...]:
    if (program := shutil.which(command[0])) is None:
        raise SetupError(f"targets: command: there is no program {command[0]}. Give its full path.")
    return (os.path.abspath(program), *command[1:])  # noqa: PTH100 - a link must keep its name


@dataclass(frozen=True, slots=True)
class Ran:
    output: str = ""
    exit_status: int = 0
    problem: str | None = None
    """Why it has no exit status."""

    @property
    def failure(self) -> str | None:
        return f"exit status {self.exit_status}" if self.exit_status else self.problem


@dataclass(frozen=True, repr=False)
class CommandRoute(Route):
    """Gives a program the prompt on standard input, and takes its output for the answer."""

    command: tuple[str, ...]

    @property
    def name(self) -> str:
        return self.target.host

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        return Usage(_AGENT_PROMPT_TOKENS, UNLIMITED_OUTPUT_TOKENS)

    async def send(
        self, session: aiohttp.ClientSession, question: Question, quirks: Quirks
    ) -> Capture:
        """The result is dressed as a chat completion, so that it reads like any other."""
        url, request = f"https://{self.target.host}/chat/completions", {"model": self.target.model}
        capture = Capture(uuid.uuid4().hex, time.time(), url, {}, orjson.dumps(request))
        prompt = "\n\n".join(filter(None, (question.system, question.prompt)))
        ran = await self.run(prompt)
        if refusal := self.refusal(ran):
            capture.status, message = refusal
            capture.chunks = [(0.0, orjson.dumps({"error": {"message": message}}))]
        elif ran.failure:
            capture.cut_short, capture.failure = Outcome.FAILED, ran.failure
        else:
            capture.status, capture.chunks = 200, [(0.0, orjson.dumps(self.completion(ran.output)))]
        return capture

    async def run(self, prompt: str) -> Ran:
        return await run_client(list(self.command), prompt, self.target.model)

    def completion(self, output: str) -> Json:
        return {"choices": [{"message": {"content": output}, "finish_reason": "stop"}]}

    def refusal(self, ran: Ran) -> tuple[int, str] | None:
        """The provider's HTTP status and words, if the client reports an error."""
        return None


@dataclass(frozen=True, repr=False)
class CodexRoute(CommandRoute):
    thread_id: str | None = None
    """The Codex conversation to fork; a fresh one if None."""
    effort: str = "low"
    context_tokens: int = 0

    def worst_case(self, question: Question, quirks: Quirks) -> Usage:
        return Usage(_AGENT_PROMPT_TOKENS + self.context_tokens, UNLIMITED_OUTPUT_TOKENS)

    async def run(self, prompt: str) -> Ran:
        # Codex has no switch for all MCP servers, and they run outside its sandbox.
        settings = [f"--config=features.{name}=false" for name in _CODEX_TOOLS]
        asking = [*self.command, *settings, "mcp", "list", "--json"]
        listed = await run_client(asking, "", self.target.model)
        if listed.failure or not isinstance(servers := parse_json(listed.output), list):
            return Ran(problem="cannot list its MCP servers")
        names = (orjson.dumps(as_text(dig(each, "name"))).decode() for each in servers)
        all_off = ",".join(f"{name}={{enabled=false}}" for name in names)
        return await run_client(
            self._arguments(f"mcp_servers={{{all_off}}}"), prompt, self.target.model
        )

    def _arguments(self, servers: str) -> list[str]:
        settings = [
            servers,
            f"model_reasoning_effort={orjson.dumps(self.effort).decode()}",
            'sandbox_mode="read-only"',
            'web_search="disabled"',
            *(f"features.{name}=false" for name in _CODEX_TOOLS),
        ]
        return [
            *self.command,
            *(["exec", "fork"] if self.thread_id else ["exec"]),
            *("--ephemeral", "--json", "--skip-git-repo-check", f"--model={self.target.model}"),
            *(f"--config={setting}" for setting in settings),
            "--",
            *([self.thread_id] if self.thread_id else []),
            "-",
        ]

    def completion(self, output: str) -> Json:
        events = [as_object(parse_json(line)) for line in output.splitlines()]
        items = [as_object(e.get("item")) for e in events if e.get("type") == "item.completed"]
        texts = [as_text(item.get("text")) for item in items if item.get("type") == "agent_message"]
        calls = [{"function": {"name": "tool"}} for i in items if i.get("type") not in _CODEX_TALK]
        usage = dig(events[-1] if events else {}, "usage")
        message = {"content": "".join(texts[-1:]), "tool_calls": calls}
        return {
            "choices": [{"message": message, "finish_reason": "stop"}],
            "usage": {
                "prompt_tokens": dig(usage, "input_tokens"),
                "completion_tokens": dig(usage, "output_tokens"),
                "cached_tokens": dig(usage, "cached_input_tokens"),
            },
        }


async def run_client(
    arguments: list[str],
    prompt: str,
    model: str,
    prepare: Callable[[Path], dict[str, str]] | None = None,
) -> Ran:
    """In an empty folder. `prepare` may put files there, and returns more variables to set."""
    # Through our own proxy, a probe would count as traffic.
    environment = {
        name: value
        for name, value in os.environ.items()
        if not (name.lower().endswith("_proxy") and "//127.0.0.1:" in value)
    } | {"SERVEDBY_MODEL": model}
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        try:
            environment |= prepare(Path(folder)) if prepare else {}
            status = await run_program(
                arguments, prompt.encode(), TIMEOUT_S, stdout=output, cwd=folder, env=environment
            )
        except OSError as error:
            return Ran(problem="timeout" if isinstance(error, TimeoutError) else "cannot start")
        output.seek(0)
        answer = output.read(MAX_ANSWER_BYTES).decode(errors="replace")
    return Ran(answer, status)

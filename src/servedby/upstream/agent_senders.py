"""Probes through Claude Code and Gemini CLI, with no tools, MCP servers, hooks or project files."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import orjson

from servedby.dialects.fields import Json, as_count, as_object, as_text, dig, parse_json
from servedby.upstream.senders import CommandRoute, Ran, run_client

# A client's own is long, and changes with each release, which would move the answers.
_SYSTEM_PROMPT = "You are a helpful assistant."
_CLAUDE_FLAGS = (
    "--print",
    "--output-format=json",
    # Unlike --bare, it keeps the login. A release that lacks it fails, and runs nothing.
    "--safe-mode",
    *("--tools", ""),
    "--strict-mcp-config",
    "--disable-slash-commands",
    "--no-session-persistence",
    "--effort=low",
    f"--system-prompt={_SYSTEM_PROMPT}",
)
_CLAUDE_VARIABLES = {
    # Otherwise an @path in a bank's question would have that file attached.
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",
    "CLAUDE_CODE_DISABLE_FILE_MENTIONS": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    # The budget counts calls, and retries are ours to make.
    "CLAUDE_CODE_MAX_RETRIES": "0",
}
_GEMINI_LOGIN_FILES = (
    "oauth_creds.json",
    "google_accounts.json",
    "gemini-credentials.json",
    ".env",
)
_GEMINI_SETTINGS = {
    # With none it would send an empty list of functions, which Google refuses. This one only lists
    # what its shell tool has started, and it has no shell tool.
    "tools": {"core": ["list_background_processes"]},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},
    "context": {"includeDirectoryTree": False, "memoryBoundaryMarkers": []},
    "advanced": {"ignoreLocalEnv": True},
    "model": {"maxSessionTurns": 1},
    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
    "privacy": {"usageStatisticsEnabled": False},
}
# Its settings may hold comments, so they are not JSON.
_GEMINI_LOGIN_TYPE = re.compile(r'^(?:(?!//).)*?"selectedType"\s*:\s*"([\w-]+)"', re.MULTILINE)


@dataclass(frozen=True, repr=False)
class ClaudeRoute(CommandRoute):
    async def run(self, prompt: str) -> Ran:
        arguments = [*self.command, *_CLAUDE_FLAGS, f"--model={self.target.model}"]
        return await run_client(arguments, prompt, self.target.model, lambda _: _CLAUDE_VARIABLES)

    def completion(self, output: str) -> Json:
        result = _claudes_result(output)
        usage = {name: as_count(count) for name, count in as_object(result.get("usage")).items()}
        inputs = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
        return super().completion(as_text(result.get("result"))) | {
            "usage": {
                "prompt_tokens": sum(usage.get(name) or 0 for name in inputs) or None,
                "completion_tokens": usage.get("output_tokens"),
                "cached_tokens": usage.get("cache_read_input_tokens"),
            }
        }

    def refusal(self, ran: Ran) -> tuple[int, str] | None:
        result = _claudes_result(ran.output)
        status = as_count(result.get("api_error_status"))
        return (status, as_text(result.get("result"))) if status else None


@dataclass(frozen=True, repr=False)
class GeminiRoute(CommandRoute):
    async def run(self, prompt: str) -> Ran:
        arguments = [*self.command, f"--model={self.target.model}", "--output-format=stream-json"]
        # The system's settings still apply, and may name some.
        arguments += ["--extensions=none", "--allowed-mcp-server-names=servedby-allows-none"]
        return await run_client(arguments, prompt, self.target.model, _as_geminis_home)

    def completion(self, output: str) -> Json:
        events = _events(output)
        said = [as_text(e.get("content")) for e in events if e.get("role") == "assistant"]
        stats = as_object(dig(events[-1] if events else {}, "stats"))
        total, prompt = as_count(stats.get("total_tokens")), as_count(stats.get("input_tokens"))
        return super().completion("".join(said)) | {
            "usage": {
                "prompt_tokens": prompt,
                # Only the total includes thinking.
                "completion_tokens": total and total - (prompt or 0),
                "cached_tokens": stats.get("cached"),
            }
        }

    def refusal(self, ran: Ran) -> tuple[int, str] | None:
        message = "".join(as_text(dig(e, "error", "message")) for e in _events(ran.output)[-1:])
        # It exits with the HTTP status, of which POSIX keeps only the low byte.
        status = next((each for each in range(400, 600) if each % 256 == ran.exit_status % 256), 0)
        is_the_providers = message.startswith("[API Error") and ran.exit_status > 1
        return (status, message) if status and is_the_providers else None


def _events(output: str) -> list[Json]:
    return [as_object(parse_json(line)) for line in output.splitlines()]


def _claudes_result(output: str) -> Json:
    """With `verbose` in the user's settings, it comes last in a list of all messages."""
    printed = parse_json(output)
    return as_object(printed[-1] if isinstance(printed, list) and printed else printed)


def _as_geminis_home(folder: Path) -> dict[str, str]:
    """No flag keeps Gemini CLI from the user's hooks and GEMINI.md. So it gets a home that holds
    only links to the login, which we never read."""
    theirs = Path(os.environ.get("GEMINI_CLI_HOME") or Path.home()) / ".gemini"
    (ours := folder / ".gemini").mkdir()
    for name in _GEMINI_LOGIN_FILES:
        if (theirs / name).exists():
            (ours / name).symlink_to((theirs / name).absolute())
    auth = {}
    with suppress(FileNotFoundError):
        if found := _GEMINI_LOGIN_TYPE.search(
            (theirs / "settings.json").read_text("utf-8", "replace")
        ):
            auth = {"selectedType": found[1]}
    (ours / "settings.json").write_bytes(
        orjson.dumps(_GEMINI_SETTINGS | {"security": {"auth": auth}})
    )
    (ours / "system.md").write_text(_SYSTEM_PROMPT)
    return {
        "GEMINI_CLI_HOME": str(folder),
        "GEMINI_SYSTEM_MD": str(ours / "system.md"),
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
        "NO_BROWSER": "true",
    }

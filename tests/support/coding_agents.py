"""The real Claude Code and Gemini CLI, with an empty environment and a dummy key, and scripted
providers for them. All their traffic but that to the model is switched off."""

import json
import random
import re
from dataclasses import dataclass, field

from aiohttp import web

from tests.support import needs, wire
from tests.support.models import numbers_of

CLAUDE, GEMINI = "claude-sonnet-4-5-20250929", "gemini-2.5-pro"
DUMMY_KEY = "sk-ant-api03-dummy-0123456789abcdefghij"


def _start_empty(installation, variables):
    """Return a folder for the agent to work in."""
    node = needs.real_part("node24/bin")
    kept = {name: installation.env[name] for name in ("HOME", "SERVEDBY_DATA_DIR")}
    # This lets a checkout test its own source.
    kept |= {name: value for name, value in installation.env.items() if name == "PYTHONPATH"}
    installation.env = kept | {"PATH": f"{node}:{installation.env['PATH']}"} | variables
    (project := installation.folder / "project").mkdir()
    return project


def set_up_claude(installation, upstream, settings=None):
    program = needs.real_part("claude/node_modules/.bin/claude")
    variables = {
        "ANTHROPIC_BASE_URL": upstream.url,
        "ANTHROPIC_API_KEY": DUMMY_KEY,
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
        "DISABLE_AUTOUPDATER": "1",
        "DISABLE_TELEMETRY": "1",
        "DISABLE_ERROR_REPORTING": "1",
    }
    project = _start_empty(installation, variables)
    (home := installation.folder / ".claude").mkdir()
    (home / "settings.json").write_text(json.dumps(settings or {}))
    return program, project


def set_up_gemini(installation, upstream, settings=None):
    program = needs.real_part("gemini/node_modules/.bin/gemini")
    variables = {
        "GOOGLE_GEMINI_BASE_URL": upstream.url,
        "GEMINI_API_KEY": "dummy-0123456789",
        "GEMINI_CLI_TRUST_WORKSPACE": "true",
        "GEMINI_CLI_NO_RELAUNCH": "true",
    }
    project = _start_empty(installation, variables)
    quiet = {
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    }
    (home := installation.folder / ".gemini").mkdir()
    (home / "settings.json").write_text(json.dumps(quiet | (settings or {})))
    return program, project


def _stream(events):
    return web.Response(body=b"".join(wire.sse(*events)), content_type="text/event-stream")


def _text_for(seen):
    asks_for_numbers = re.search(rb"\b355\b", seen.body)
    return numbers_of("any", random.Random(random.random())) if asks_for_numbers else "Done."


def gemini_answer(seen, part=None, model=GEMINI):
    content = {"role": "model", "parts": [part or {"text": _text_for(seen)}]}
    usage = {"promptTokenCount": 900, "candidatesTokenCount": 600, "thoughtsTokenCount": 100}
    answer = {
        "candidates": [{"content": content, "finishReason": "STOP"}],
        "usageMetadata": usage | {"totalTokenCount": 1600},
        "modelVersion": model,
    }
    return _stream([answer]) if "alt=sse" in seen.path else answer


def claude_answer(seen, blocks=None, model=CLAUDE):
    if not seen.path.partition("?")[0].endswith("/messages"):
        return {"input_tokens": len(seen.body) // 4}
    blocks = blocks or [{"type": "text", "text": _text_for(seen)}]
    usage = {"input_tokens": len(seen.body) // 4, "output_tokens": len(json.dumps(blocks)) // 4}
    name = f"msg_{random.getrandbits(64):x}"
    start = wire.messages_answer(model, id=name, content=[], stop_reason=None, usage=usage)
    events = [{"type": "message_start", "message": start}]
    for index, block in enumerate(blocks):
        empty, deltas = _in_parts(block)
        events += [{"type": "content_block_start", "index": index, "content_block": empty}]
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events += [{"type": "content_block_stop", "index": index}]
    reason = "tool_use" if blocks[-1]["type"] == "tool_use" else "end_turn"
    events += [{"type": "message_delta", "delta": {"stop_reason": reason}, "usage": usage}]
    return _stream([*events, {"type": "message_stop"}])


def _in_parts(block):
    if block["type"] == "tool_use":
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
        return block | {"input": {}}, [delta]
    keys = [key for key in block if key != "type"]
    deltas = [{"type": f"{key}_delta", key: block[key]} for key in keys]
    return block | dict.fromkeys(keys, ""), deltas


def tool_use(name, **arguments):
    call_id = f"toolu_{random.getrandbits(64):x}"
    return {"type": "tool_use", "id": call_id, "name": name, "input": arguments}


def overloaded(seen):
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
    return web.json_response(error, status=529)


@dataclass
class BusyClaude:
    """Thinks, and uses several tools. Once `is_crude`, it does not think and only reads."""

    project: object
    turns_left: int
    is_crude: bool = False
    rng: random.Random = field(default_factory=lambda: random.Random(1))

    def __call__(self, seen):
        if not (seen.body and seen.json.get("tools") and self.turns_left):
            return claude_answer(seen)
        self.turns_left -= 1
        (path := self.project / f"note{self.rng.getrandbits(32)}.txt").write_text("a note\n")
        calls = [
            tool_use("Read", file_path=str(path)),
            tool_use("Write", file_path=f"{path}.new", content="another note\n"),
            tool_use("Write", file_path=f"{path}.old", content="an old note\n"),
            tool_use("Glob", pattern=path.name),
        ]
        if self.is_crude:
            return claude_answer(seen, calls[:1])
        thought = "I should look at this file next. " * self.rng.randint(3, 20)
        thinking = {"type": "thinking", "thinking": thought, "signature": "c2lnbmF0dXJl" * 30}
        return claude_answer(seen, [thinking, self.rng.choice(calls)])

"""What a client asked for, in no dialect's terms. It holds users' text, and is never stored."""

import marshal
import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from servedby.dialects.demands import Demands
from servedby.dialects.fields import Json, as_label, as_list, as_object, as_objects, as_text
from servedby.dialects.pictures import Picture, picture_in
from servedby.dialects.runs import Messages, Run

_SYSTEM_ROLES = ("system", "developer")
_ASSISTANT_ROLES = ("assistant", "model", "chatbot")
_MAX_DEPTH = 8
_MARSHAL_WITHOUT_REFERENCES = 2
_MAX_CACHED_TOOLS_BYTES = 400_000
_REASONING = re.compile(r"reason|think|thought|output_config")

# Parts, and keys of parts without a type, whose tokens all come from text in the request itself.
_PLAIN_TYPES = frozenset(
    """
    message text input_text output_text refusal function function_call function_call_output
    custom_tool_call custom_tool_call_output tool_use tool_result
    """.split()
)
_PLAIN_KEYS = frozenset(
    """
    role name id index content parts text message json tool_calls tool_call_id cache_control
    cachePoint toolUse toolResult functionCall functionResponse function_call function
    """.split()
)
_SAMPLING_KEYS = """
    temperature top_p top_k frequency_penalty presence_penalty logit_bias max_tokens stop text
    max_output_tokens max_completion_tokens stop_sequences response_format format verbosity
    output_config tool_choice parallel_tool_calls stream stream_options generationConfig
    generation_config toolConfig inferenceConfig options parameters
    """.split()
_TEXT_KEYS = ("text", "message", "content", "parts", "output", "toolResult")
_RESULT_KEYS = frozenset(("toolResult", "functionResponse", "function_response"))
_CLIENT_TOOL_KEYS = (
    "function",
    "input_schema",
    "parameters",
    "toolSpec",
    "functionDeclarations",
    "function_declarations",
    "cachePoint",
)


def sets_any(body: Json, *keys: str) -> bool:
    return any(body.get(key) not in (None, False, "", []) for key in keys)


def _is_tool_result(message: Json) -> bool:
    parts = [message, *as_objects(message.get("content") or message.get("parts"))]
    return message.get("role") in ("tool", "function") or any(
        as_text(part.get("type")).endswith(("_result", "_call_output"))
        or not _RESULT_KEYS.isdisjoint(part)
        for part in parts
    )


@lru_cache(maxsize=8)
def _unpacked_repr(packed: bytes) -> str:
    """An agent sends the same tools with every request, and packing is far quicker than `repr`."""
    return repr(marshal.loads(packed))


class Turn(NamedTuple):
    is_assistant: bool
    text: str


@dataclass(slots=True, repr=False)
class Request:
    model: str | None = None
    effort: str | None = None
    """A provider's word for it, or a thinking budget."""
    service_tier: str | None = None
    fallbacks: tuple[str, ...] = ()
    """Other models that may answer; `*` for any."""
    provider_pin: Json = field(default_factory=dict)
    """Which of a router's providers may answer."""
    previous_response_id: str | None = None
    is_warm_up: bool = False
    system_parts: list[str] = field(default_factory=list)
    turns: list[Turn] = field(default_factory=list)
    tools: list[Json] = field(default_factory=list)
    has_server_tools: bool = False
    has_stored_context: bool = False
    """The provider holds part of the input: an earlier response, a cache, a stored prompt."""
    is_plain_text: bool = True
    """No images, files or encrypted reasoning, whose tokens its bytes do not bound."""
    has_media: bool = False
    is_comparable: bool = True
    """Its answer and its cache hits can be judged against those of like requests."""
    sampling: Json = field(default_factory=dict)
    """The settings that shape an answer, in the request's own words."""
    demands: Demands = field(default_factory=Demands)
    pictures: list[Picture] = field(default_factory=list)
    follows_tool_result: bool = False
    runs: list[tuple[Run, list[Turn]]] = field(default_factory=list, compare=False)
    """Of a long request, its first turns again, by the run that they came from."""
    _tools_text: str | None = field(default=None, compare=False)

    @property
    def tools_text(self) -> str:
        """Stored baselines are named by a hash of this, so it must stay their `repr`."""
        if self._tools_text is None:
            packed = marshal.dumps(self.tools, _MARSHAL_WITHOUT_REFERENCES)
            is_short = len(packed) <= _MAX_CACHED_TOOLS_BYTES
            self._tools_text = _unpacked_repr(packed) if is_short else repr(self.tools)
        return self._tools_text

    @property
    def is_prefilled(self) -> bool:
        """It ends in words of the model's, which the answer only continues."""
        return bool(self.turns) and self.turns[-1].is_assistant

    @property
    def has_tools(self) -> bool:
        return bool(self.tools)

    @property
    def is_follow_up(self) -> bool:
        return bool(self.previous_response_id) or any(
            turn.is_assistant or not turn.text for turn in self.turns
        )

    @property
    def has_unseen_text(self) -> bool:
        return self.has_server_tools or self.has_stored_context

    @property
    def is_self_contained(self) -> bool:
        """Whether its input tokens all come from text in the request itself."""
        return self.is_plain_text and not self.has_unseen_text

    @property
    def system(self) -> str:
        return "\n".join(self.system_parts)

    def add_system(self, content: Any) -> None:
        if text := self._text(content):
            self.system_parts.append(text)

    def add_messages(self, messages: Any) -> None:
        """Takes a list of messages in any dialect, or a bare prompt."""
        if isinstance(messages, Messages) and not self.turns:
            for run in messages.runs:
                self._add_run(run)
        else:
            self._add_each(messages if isinstance(messages, list) else [messages])
        if isinstance(messages, list):  # A reminder may follow the result.
            latest = as_objects(messages[-2:])
            spoken = [each for each in latest if each.get("role") not in _SYSTEM_ROLES]
            self.follows_tool_result = any(map(_is_tool_result, spoken[-1:]))

    def _add_run(self, run: Run) -> None:
        own = run.recall(Request._of_run, bool(self.turns))
        self.system_parts += own.system_parts
        self.turns += own.turns
        self.pictures += own.pictures
        self.is_plain_text &= own.is_plain_text
        self.has_media |= own.has_media
        self.runs.append((run, own.turns))

    @staticmethod
    def _of_run(run: Run, has_begun: bool) -> "Request":
        own = Request()
        own._add_each(run.messages, has_begun=has_begun)
        return own

    def _add_each(self, messages: list[Any], *, has_begun: bool = False) -> None:
        for message in messages:
            match message:  # An agent's request holds thousands of the plainest kind.
                case {"role": "user" | "assistant" as role, "content": str(text)} if (
                    len(message) == 2
                ):
                    self.turns.append(Turn(role == "assistant", text))
                    continue
            role = as_text(message.get("role")).lower() if isinstance(message, dict) else ""
            # Agents put their surroundings and reminders in later system messages.
            if role in _SYSTEM_ROLES and not (has_begun or self.turns):
                self.add_system(message)
            elif message is not None:
                self.turns.append(Turn(role in _ASSISTANT_ROLES, self._text(message)))

    def add_tools(self, tools: Any) -> None:
        for tool in as_objects(tools):
            self.tools.append(tool)
            is_clients = (
                any(key in tool for key in _CLIENT_TOOL_KEYS) or tool.get("type") == "custom"
            )
            self.has_server_tools |= not is_clients

    def note_sampling(self, body: Json) -> None:
        self.sampling = {key: body[key] for key in _SAMPLING_KEYS if key in body}
        self.provider_pin = as_object(body.get("provider"))
        if isinstance(stored := body.get("prompt"), dict):
            self.sampling["prompt"] = [stored.get("id"), stored.get("version")]

    def allow_fallbacks(self, listed: Any) -> None:
        if listed == "default":
            self.fallbacks += ("*",)
        for entry in as_list(listed):
            if name := as_label(entry.get("model") if isinstance(entry, dict) else entry):
                self.fallbacks += (name,)

    def _note_unknown(self, kinds: set[str], part: Json) -> None:
        if kinds:
            self.is_plain_text = False
            self.has_media |= not all(_REASONING.search(kind) for kind in kinds)
            if picture := picture_in(part):
                self.pictures.append(picture)

    def _text(self, content: Any, depth: int = 0) -> str:
        if isinstance(content, str):
            return content
        if isinstance(content, list) and depth < _MAX_DEPTH:
            return "\n".join([text for part in content if (text := self._text(part, depth + 1))])
        if not isinstance(content, dict) or depth >= _MAX_DEPTH:
            self.is_plain_text &= content is None
            return ""
        if kind := as_text(content.get("type")):
            self._note_unknown({kind} - _PLAIN_TYPES, content)
        elif not depth or "toolUseId" not in content:
            filled = {key for key, value in content.items() if value}
            self._note_unknown(filled - _PLAIN_KEYS, content)
        key = next((key for key in _TEXT_KEYS if content.get(key)), None)
        return self._text(content[key], depth + 1) if key else ""

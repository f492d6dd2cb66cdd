"""What a request demands of its answer. Dialects spell the same few settings in many ways."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from servedby.dialects.fields import (
    Json,
    as_count,
    as_list,
    as_object,
    as_objects,
    as_text,
    dig,
    parse_json,
)

_SECTIONS = """
    request generationconfig textgenerationconfig inferenceconfig options parameters toolconfig
    functioncallingconfig
    """.split()
_LIMITS = """
    maxtokens maxcompletiontokens maxoutputtokens maxnewtokens maxtokencount maxtokenstosample
    maxgenlen numpredict
    """.split()
_NUMBERS_OF_ANSWERS = ("n", "bestof", "candidatecount")
_JSON_TYPES = ("json_object", "json_schema", "json")
_JSON_MIME_TYPE = "application/json"
_MUST_CALL = ("required", "any")
_TOOLS_HELD_ELSEWHERE = """
    previousresponseid previousinteractionid conversation cachedcontent preset agent mcpservers
    """.split()


@dataclass(frozen=True, slots=True, repr=False)
class Demands:
    output_limit: int | None = None
    has_stop_sequences: bool = False
    is_raw_prompt: bool = False
    """It is to be continued as it stands, with no chat template."""
    wants_more_than_text: bool = False
    """Sound, pictures, several answers, or a prediction whose rejected tokens are billed."""
    wants_json: bool = False
    strict_schema: Json | None = None
    must_call: bool = False
    most_calls: int | None = None
    chosen_tools: frozenset[str] = frozenset()
    """Only these may be called, if there are any."""
    may_hold_tools: bool = False
    """The provider may know of tools that this request does not list."""


def read_demands(body: Json, dialect: str) -> Demands:
    given = _settings(body)
    wants_json, schema = _format(given)
    mode, chosen = _tool_choice(given)
    is_one_at_a_time = (
        given.get("paralleltoolcalls") is False
        or dig(given, "toolchoice", "disable_parallel_tool_use") is True
    )
    modalities = as_list(given.get("modalities") or given.get("responsemodalities"))
    limits = [as_count(given[key]) for key in given.keys() & _LIMITS]
    choices = [as_count(given[key]) or 1 for key in given.keys() & _NUMBERS_OF_ANSWERS]
    is_bare = isinstance(given.get("prompt"), str | list)
    return Demands(
        # Ollama's -1 and others' 0 mean no limit.
        output_limit=min(filter(None, limits), default=None),
        has_stop_sequences=bool(given.get("stop") or given.get("stopsequences")),
        is_raw_prompt=is_bare
        and (dialect != "ollama" or bool(given.get("raw") or given.get("suffix"))),
        wants_more_than_text=any(as_text(each).lower() != "text" for each in modalities)
        or max(choices, default=1) > 1
        or bool(given.get("prediction")),
        wants_json=wants_json,
        strict_schema=schema or None,
        must_call=mode in _MUST_CALL,
        most_calls=0 if mode == "none" else 1 if is_one_at_a_time else None,
        chosen_tools=frozenset(filter(None, chosen)),
        may_hold_tools=any(map(given.get, _TOOLS_HELD_ELSEWHERE))
        or isinstance(given.get("prompt"), dict),
    )


def tool_names(tools: list[Json]) -> Iterator[str]:
    """An empty name for a tool that has none, as those built into a provider do."""
    for tool in tools:
        members = (
            tool.get(key) for key in ("functionDeclarations", "function_declarations", "tools")
        )
        if listed := as_objects(next(filter(None, members), None)):
            yield from map(_name, listed)
        elif "cachePoint" not in tool:
            yield _name(tool)


def _name(tool: Any) -> str:
    if isinstance(name := dig(tool, "name") or dig(tool, "function", "name"), str) and name:
        return name  # An agent lists scores of tools, and nearly all are named like this.
    holders = (tool, *(dig(tool, key) for key in ("function", "custom", "toolSpec", "tool")))
    return as_text(tool) or next(filter(None, (as_text(dig(h, "name")) for h in holders)), "")


@lru_cache(maxsize=1024)
def _plain(key: str) -> str:
    return key.replace("_", "").lower()


def _settings(body: Json) -> Json:
    """All on one level, with `maxTokens` and `max_tokens` spelt alike."""
    given = {_plain(key[:40]): value for key, value in body.items() if value is not None}
    for section in _SECTIONS:
        if isinstance(inner := given.get(section), dict):
            given |= {_plain(key[:40]): value for key, value in inner.items() if value is not None}
    return given


def _format(given: Json) -> tuple[bool, Json]:
    """Whether it asks for JSON, and the schema if that is binding."""
    asked = as_object(given.get("responseformat") or dig(given, "text", "format"))
    if _JSON_MIME_TYPE in (given.get("responsemimetype"), asked.get("mime_type")):  # Gemini
        schema = given.get("responsejsonschema") or given.get("responseschema")
        return True, as_object(schema or asked.get("schema") or asked)
    if asked.get("type") in _JSON_TYPES:
        holder = as_object(asked.get("json_schema")) or asked
        if asked["type"] == "json_object":  # Cohere puts a schema there.
            return True, as_object(asked.get("json_schema") or asked.get("schema"))
        return True, as_object(holder.get("schema")) if holder.get("strict") is True else {}
    asked = as_object(dig(given, "outputconfig", "format") or given.get("outputformat"))
    if asked.get("type") in _JSON_TYPES:  # Anthropic
        return True, as_object(asked.get("schema"))
    if dig(given, "outputconfig", "textFormat", "type") in _JSON_TYPES:  # Bedrock
        text = dig(given, "outputconfig", "textFormat", "structure", "jsonSchema", "schema")
        return True, as_object(parse_json(as_text(text)))
    asked = as_object(given.get("format"))  # Ollama
    return given.get("format") == "json" or bool(asked), asked


def _tool_choice(given: Json) -> tuple[str, list[str]]:
    """The mode, and the tools to which it narrows the choice."""
    if "functioncallingconfig" in given:
        names = as_list(given.get("allowedfunctionnames"))
        return as_text(given.get("mode")).lower(), list(map(as_text, names))
    choice = given.get("toolchoice") or given.get("functioncall")
    if not isinstance(choice, dict):
        return as_text(choice).lower(), []
    if "mode" in (narrowed := as_object(choice.get("allowed_tools")) or choice):
        names = list(map(_name, as_list(narrowed.get("tools"))))
        return as_text(narrowed["mode"]).lower(), names if all(names) else []
    if name := _name(choice):
        return "required", [name] if choice.get("type") != "mcp" else []
    return "any" if "any" in choice else as_text(choice.get("type")), []

"""Drafts gate tasks and canary questions from captured conversations."""

import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from pydantic import ValidationError

from servedby.dialects.dialogue.codecs import CODECS
from servedby.dialects.dialogue.parts import Dialogue, Message, Text
from servedby.dialects.fields import Json
from servedby.store.captures import Recorded
from servedby.tasks.files import Task
from servedby.text.answers import contains, without_thinking
from servedby.text.redaction import MARK

_MAX_EXACT_CHARS = 40
_KEYWORDS = 5
_TERM = re.compile(r"[\u4e00-\u9fff]{2,4}|\d[\d,.]*\d|[^\W\d_\u4e00-\u9fff]{6,}")


def _dialogues(recordings: Iterable[Recorded]) -> Iterator[tuple[Recorded, Dialogue]]:
    """Those that open with text alone: without its image or file, a prompt asks something else."""
    for recorded in (each for each in recordings if each.dialect in CODECS):
        dialogue = CODECS[recorded.dialect].read(recorded.request)
        opening = dialogue.messages[0].parts if dialogue.messages else []
        is_text = opening and all(isinstance(part, Text) and part.text for part in opening)
        if is_text and not recorded.request.get("previous_response_id"):
            yield recorded, dialogue


def as_tasks(recordings: Iterable[Recorded]) -> list[Json]:
    """One for each conversation with tools: its first request, up to the user's next word."""
    longest: dict[str, tuple[Recorded, Dialogue]] = {}
    for recorded, dialogue in _dialogues(recordings):
        known = longest.get(recorded.conversation)
        if dialogue.tools and (not known or len(dialogue.messages) > len(known[1].messages)):
            longest[recorded.conversation] = recorded, dialogue
    return list(filter(_is_valid, (_task(*each) for each in longest.values())))


def _is_valid(task: Json) -> bool:
    try:
        Task.model_validate(task)
    except ValidationError:
        return False
    return True


def _task(recorded: Recorded, dialogue: Dialogue) -> Json:
    first, *later = dialogue.messages
    turns: list[Message] = list(takewhile(lambda m: m.role == "assistant" or m.results, later))
    results = {result.call_id: result for message in turns for result in message.results}
    offered = {tool.name for tool in dialogue.tools}
    calls = [call for message in turns for call in message.calls if call.name in offered]
    fixtures: dict[str, list[Json]] = {}
    for call in (call for call in calls if call.id in results):
        result = results[call.id]
        case = {"arguments": call.arguments or {}, "result": result.text}
        fixtures.setdefault(call.name, []).append(
            case | ({"is_error": True} if result.is_error else {})
        )
    for cases in fixtures.values():
        if len(cases) == 1:  # Another model will word the same call in its own way.
            del cases[0]["arguments"]
    called = [call.name for call in calls] + [c.name for c in recorded.calls if turns == later]
    return {
        "id": recorded.conversation,
        "system": dialogue.system or None,
        "prompt": first.text,
        "available_tools": [
            {"name": tool.name, "description": tool.description, "parameters": tool.schema}
            for tool in dialogue.tools
        ],
        "forbidden_tools": [],
        "must_call": [name for name in dict.fromkeys(called) if name in offered],
        "expected_output": [],
        "fixtures": fixtures,
    }


def as_questions(recordings: Iterable[Recorded]) -> list[Json]:
    """One for each opening prompt that was answered in text, and not with a refusal."""
    questions: dict[tuple[str, str], Json] = {}
    for recorded, dialogue in _dialogues(recordings):
        prompt, answer = dialogue.messages[0].text, without_thinking(recorded.text)
        is_plain = len(dialogue.messages) == 1 and not recorded.calls and not recorded.refusal
        if is_plain and (check := _check(prompt, answer.replace(MARK, ""))):
            question = {
                "id": f"c{recorded.id}",
                "system": dialogue.system or None,
                "prompt": prompt,
            }
            questions.setdefault((dialogue.system, prompt), question | check)
    return list(questions.values())


def _check(prompt: str, answer: str) -> Json | None:
    if len(answer) <= _MAX_EXACT_CHARS:
        expected = answer.strip(" \n.。!")
        return {"expected": expected} if expected else None
    terms = [
        term for term in dict.fromkeys(_TERM.findall(answer)[:200]) if not contains(prompt, term)
    ]
    terms.sort(key=lambda term: (term[0].isdigit(), answer.count(term), len(term)), reverse=True)
    return {"keywords": terms[:_KEYWORDS]} if terms else None

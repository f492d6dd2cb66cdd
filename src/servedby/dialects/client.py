"""What a request says about the program that sent it."""

import re
from dataclasses import dataclass
from functools import lru_cache

from servedby.core.capture import Headers
from servedby.core.hashing import Hasher
from servedby.dialects.fields import Json, as_label, as_list, as_object, as_text, dig, parse_json

# Most specific first. Codex has spelt them with underscores too.
_CONVERSATION_HEADERS = (
    "thread-id",
    "x-claude-code-session-id",
    "session-id",
    "conversation-id",
    "x-session-id",
    "x-conversation-id",
)
_SIDE_TASK_HEADERS = ("x-claude-code-agent-id", "x-openai-subagent")
CONVERSATION_FIELDS = ("prompt_cache_key", "client_metadata", "metadata", "user", "session_id")
_PRODUCT = re.compile(r"([A-Za-z][\w ./-]{0,39}?)[/ ]v?(\d+(?:\.\d+)+(?:-[a-z]+[.\d]*)?)")


@dataclass(frozen=True, slots=True, repr=False)
class Client:
    name: str | None
    version: str | None
    conversation_id: str | None
    side_task_id: str | None
    account_id: str | None


@lru_cache(maxsize=256)
def names_a_conversation(header: str) -> bool:
    return re.search(r"session|thread|conversation|window|request.id", header) is not None


def conversation_name(client: Client, host: str, hasher: Hasher) -> str | None:
    """Our name for a conversation that the client itself identifies."""
    if not client.conversation_id:
        return None
    return hasher(repr((host, client.conversation_id, client.side_task_id)))


def read_client(headers: Headers, body: Json) -> Client:
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    product = _PRODUCT.match(headers.get("user-agent", ""))
    claude_code = _claude_code_metadata(as_text(dig(body, "metadata", "user_id")))
    # Claude Code asks for titles and checks its quota without tools, and never works without.
    is_aside = (
        bool(product and product[1] == "claude-cli")
        and not body.get("tools")
        and (len(as_list(body.get("messages"))) == 1 and "haiku" in as_text(body.get("model")))
    )
    return Client(
        name=product[1] if product else None,
        version=product[2][:32] if product else None,
        conversation_id=as_label(
            dig(body, "client_metadata", "thread_id"),
            *map(headers.get, _CONVERSATION_HEADERS),
            claude_code.get("session_id"),
            body.get("conversation"),
            dig(body, "conversation", "id"),
        ),
        side_task_id=as_label(*map(headers.get, _SIDE_TASK_HEADERS), "aside" * is_aside),
        account_id=as_label(claude_code.get("account_uuid")),
    )


def _claude_code_metadata(user_id: str) -> Json:
    if user_id.startswith("{"):
        return as_object(parse_json(user_id))
    older = re.fullmatch(r"user_\w+_account_([\w-]*)_session_([\w-]+)", user_id[:256])
    return {"account_uuid": older[1], "session_id": older[2]} if older else {}

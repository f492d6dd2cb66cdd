"""Each service's way of taking a message. Pure. All are sent as plain text."""

import base64
import hmac
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlencode

import orjson

from servedby.core.times import retry_after_s
from servedby.dialects.fields import Json, as_count, dig
from servedby.spans import export
from servedby.spans.otlp import PROTOBUF


@dataclass(frozen=True, slots=True, repr=False)
class Notification:
    id: str
    """The same on every retry."""
    text: str
    payload: Json
    url: str
    secret: str | None
    chat_id: str | None
    time: float


@dataclass(frozen=True, slots=True, repr=False)
class Post:
    url: str
    body: bytes
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Service:
    build: Callable[[Notification], Post]
    pause_s: float
    """Between messages, to stay under its rate limit."""
    error_key: str | None = None
    """Where an HTTP 200 reports a failure, by a code other than 0."""


def _cut(text: str, max_bytes: int) -> str:
    data = text.encode(errors="replace")
    return text if len(data) <= max_bytes else data[: max_bytes - 3].decode(errors="ignore") + "…"


def _without_tags(text: str) -> str:
    """These services read <at …> and <@…> as mentions, and have no way to escape them."""
    return text.replace("<", "\uff1c").replace(">", "\uff1e")


def _base64_mac(key: str, message: str) -> str:
    return base64.b64encode(hmac.digest(key.encode(), message.encode(), "sha256")).decode()


def _webhook(notification: Notification) -> Post:
    body = orjson.dumps({"id": notification.id, "text": notification.text, **notification.payload})
    headers = {"x-servedby-timestamp": (stamp := str(int(notification.time)))}
    if notification.secret:
        mac = hmac.digest(notification.secret.encode(), f"{stamp}.".encode() + body, "sha256")
        headers["x-servedby-signature"] = f"sha256={mac.hex()}"
    return Post(notification.url, body, headers)


def _slack(notification: Notification) -> Post:
    text = (
        _cut(notification.text, 3000)
        .replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
    )
    body = {"text": text, "mrkdwn": False, "parse": "none", "unfurl_links": False}
    return Post(notification.url, orjson.dumps(body))


def _telegram(notification: Notification) -> Post:
    body = {
        "chat_id": notification.chat_id,
        # It links any @name, even in plain text.
        "text": _cut(notification.text.replace("@", "@\u2060"), 4096),
        "link_preview_options": {"is_disabled": True},
    }
    server = notification.url.rstrip("/") or "https://api.telegram.org"
    return Post(f"{server}/bot{notification.secret}/sendMessage", orjson.dumps(body))


def _dingtalk(notification: Notification) -> Post:
    url, stamp = notification.url, int(notification.time * 1000)
    if notification.secret:
        signed = {
            "timestamp": stamp,
            "sign": _base64_mac(notification.secret, f"{stamp}\n{notification.secret}"),
        }
        url += ("&" if "?" in url else "?") + urlencode(signed)
    return Post(
        url, orjson.dumps({"msgtype": "text", "text": {"content": _cut(notification.text, 4000)}})
    )


def _feishu(notification: Notification) -> Post:
    body: Json = {
        "msg_type": "text",
        "content": {"text": _cut(_without_tags(notification.text), 8000)},
    }
    if notification.secret:
        stamp = str(int(notification.time))
        body |= {"timestamp": stamp, "sign": _base64_mac(f"{stamp}\n{notification.secret}", "")}
    return Post(notification.url, orjson.dumps(body))


def _wecom(notification: Notification) -> Post:
    content = _cut(_without_tags(notification.text), 2048)
    return Post(notification.url, orjson.dumps({"msgtype": "text", "text": {"content": content}}))


def _otlp(notification: Notification) -> Post:
    body = export.request_for(
        notification.id, notification.text, notification.payload, notification.time
    )
    headers = export.headers_in(notification.secret) | {"content-type": PROTOBUF}
    return Post(export.traces_url(notification.url), body, headers)


SERVICES = {
    "webhook": Service(_webhook, 0.0),
    "slack": Service(_slack, 1.1),
    "telegram": Service(_telegram, 3.2, "error_code"),
    "dingtalk": Service(_dingtalk, 3.2, "errcode"),
    "feishu": Service(_feishu, 0.7, "code"),
    "wecom": Service(_wecom, 3.2, "errcode"),
    "otlp": Service(_otlp, 0.0),
}


def refusal_in(service: Service, status: int, answer: Any) -> str | None:
    """Only codes: a service's message can quote the URL, which is a secret."""
    code = dig(answer, service.error_key) if service.error_key else None
    said = f", code {code}" if isinstance(code, int) and code else ""
    return f"HTTP {status}{said}" if code or not 200 <= status < 300 else None


def wait_asked_s(headers: Mapping[str, str], answer: Any) -> float:
    """Telegram says it in the body."""
    return as_count(dig(answer, "parameters", "retry_after")) or retry_after_s(headers)

"""Sends one message, or runs one rollback. Errors never quote a URL: it is often the secret."""

import asyncio
import shutil
import time
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

import aiohttp
import orjson

from servedby.actions import desktop
from servedby.actions.channels import SERVICES, Notification, Service, refusal_in, wait_asked_s
from servedby.config import Config
from servedby.config.actions import Action, Channel
from servedby.core.errors import SetupError
from servedby.core.phrases import Language, phrase
from servedby.core.programs import run_program
from servedby.dialects.fields import Json, parse_json
from servedby.messages import say
from servedby.spans.export import headers_in
from servedby.text.markup import printable

if TYPE_CHECKING:
    import apprise

TIMEOUT_S = 15.0
_COMMAND_TIMEOUT_S = 300.0
_MAX_ANSWER_BYTES = 65_536


class DeliveryError(Exception):
    def __init__(self, reason: str, wait_s: float = 0.0) -> None:
        super().__init__(reason)
        self.wait_s = wait_s


def check(trigger: Channel | Action) -> None:
    """Raises SetupError for what would otherwise fail only in an emergency."""
    url, _ = _secrets(trigger)
    kind = trigger.to if isinstance(trigger, Channel) else "webhook"
    if url and kind in SERVICES and not _is_web_address(url):
        raise SetupError(f"{trigger.name}: url: write an address that starts with https://.")
    if kind == "apprise":
        _apprise(trigger.name, url)
    command = trigger.command if isinstance(trigger, Action) else ()
    command = desktop.command("", "") if kind == "desktop" else command
    if command and not shutil.which(command[0]):
        raise SetupError(f"{trigger.name}: there is no program {command[0]}.")


def check_desktop(config: Config) -> None:
    """The one channel that can be checked without the secrets of the running proxy."""
    for channel in config.all_channels:
        if channel.to == "desktop":
            check(channel)


async def deliver(
    session: aiohttp.ClientSession, trigger: Channel | Action, notification_id: str, payload: Json
) -> None:
    """Raises DeliveryError."""
    try:
        url, secret = _secrets(trigger)
    except SetupError as error:
        raise DeliveryError(str(error)) from None
    channel = trigger if isinstance(trigger, Channel) else None
    title, body = _title_and_body(payload, (channel and channel.language) or "en")
    if isinstance(trigger, Action) and trigger.command:
        await _run(trigger.command, orjson.dumps(payload["incident"]), _COMMAND_TIMEOUT_S)
    elif channel and channel.to == "desktop":
        await _run(desktop.command(title, body), b"", TIMEOUT_S)
    elif channel and channel.to == "apprise":
        sender = _apprise(trigger.name, url)
        if not await asyncio.to_thread(sender.notify, body, title, body_format="text"):
            raise DeliveryError("apprise could not send it")
    else:
        chat_id, service = (
            channel.chat_id if channel else None,
            SERVICES[channel.to if channel else "webhook"],
        )
        notification = Notification(
            notification_id, f"{title}\n{body}", payload, url, secret, chat_id, time.time()
        )
        await _post(session, service, notification)


def _title_and_body(payload: Json, language: Language) -> tuple[str, str]:
    """Upstream text cannot start a line of its own."""
    incident = payload["incident"] or {}
    ending = payload["event"] == "resolved" and incident.get("resolution", "resolved")
    title = phrase("notify.title", event=payload["event"], incident=incident, ending=ending)
    lines = [say(phrase("notify.target", **payload["target"]), language)]
    if incident:
        lines += [say(phrase("note", **each), language) for each in incident.get("notes", ())[-1:]]
        # The finding comes last, since a long message is cut at its end.
        if apps := incident.get("apps"):
            lines += [say(phrase("apps.affected", apps=apps), language)]
        lines += [say(phrase("apps.trace", **t), language) for t in incident.get("traces", [])[-1:]]
        lines += [say(phrase("notify.more", id=incident["id"]), language)]
        lines += [incident.get("text", incident["summary"])]
    return f"[servedby] {say(title, language)}", "\n".join(map(printable, lines))


def _secrets(trigger: Channel | Action) -> tuple[str, str | None]:
    url = trigger.url.reveal(f"{trigger.name}: url") if trigger.url else ""
    secret = trigger.secret.reveal(f"{trigger.name}: secret") if trigger.secret else None
    if isinstance(trigger, Channel) and trigger.to == "otlp":
        try:
            headers_in(secret)
        except ValueError as error:
            raise SetupError(f"{trigger.name}: secret: {error}.") from None
    return url, secret


def _is_web_address(url: str) -> bool:
    try:
        return urlsplit(url).scheme in ("http", "https") and bool(urlsplit(url).hostname)
    except ValueError:
        return False


async def _post(
    session: aiohttp.ClientSession, service: Service, notification: Notification
) -> None:
    post = service.build(notification)
    try:
        async with session.post(
            post.url,
            data=post.body,
            headers={"content-type": "application/json", "accept-encoding": "identity"}
            | post.headers,
            allow_redirects=False,
            timeout=aiohttp.ClientTimeout(TIMEOUT_S),
        ) as response:
            try:
                data = await response.content.readexactly(_MAX_ANSWER_BYTES)
            except asyncio.IncompleteReadError as whole:
                data = whole.partial
    except (aiohttp.ClientError, TimeoutError, ValueError) as error:
        raise DeliveryError(f"no answer ({type(error).__name__})") from None
    answer = parse_json(data)
    if reason := refusal_in(service, response.status, answer):
        raise DeliveryError(reason, wait_asked_s(response.headers, answer))


def _apprise(name: str, url: str) -> "apprise.Apprise":
    try:
        import apprise
    except ImportError:
        raise SetupError(f"{name} needs the apprise extra: pip install '.[apprise]'") from None
    if not (sender := apprise.Apprise()).add(url):
        raise SetupError(f"{name}: url: apprise does not know this kind of address.")
    return sender


async def _run(command: tuple[str, ...], given: bytes, timeout_s: float) -> None:
    try:
        # A rollback may well start a service.
        status = await run_program(command, given, timeout_s, may_leave_children=True)
    except TimeoutError:
        raise DeliveryError(f"it did not finish within {timeout_s:g} s") from None
    except OSError as error:
        raise DeliveryError(f"cannot start {command[0]}: {error.strerror}") from None
    if status:
        raise DeliveryError(f"exit status {status}")

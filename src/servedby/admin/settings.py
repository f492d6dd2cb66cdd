"""The settings that the panel can change, and whether each has an effect."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from servedby.actions.delivery import check_desktop
from servedby.admin.context import AdminContext, refusal
from servedby.config import Config
from servedby.config.documents import read_document
from servedby.config.editing import get_key, set_keys
from servedby.core.errors import SetupError
from servedby.core.phrases import Language, Phrase, phrase
from servedby.messages import say

SETTINGS = (
    "probes.enabled",
    "probes.mode",
    "probes.activity",
    "probes.words.every",
    "probes.canary.every",
    "halt_on_mismatch",
    "notify_desktop",
    "notify_on_ok",
    "hide_titles",
)
"""No others: a key that names a command or an address would hand the machine to this port."""
_POLL_S = 0.1
_RELOAD_LIMIT_S = 30.0
# The reload that we see, made or refused, may be an earlier one than ours.
_SETTLING_S = 2.0


def settings(context: AdminContext, language: Language) -> dict[str, Any]:
    config = context.config
    return {
        "values": {key: get_key(config, key) for key in SETTINGS},
        "notes": {key: say(why, language) for key, why in notes(context).items()},
        "channels": [{"name": each.name, "to": each.to} for each in config.notify],
        "budget_usd": config.probes.budget.total_usd,
    }


def notes(context: AdminContext) -> dict[str, Phrase]:
    """For each setting that does not do what the file says, the reason."""
    found = dict(_without_effect(context.config))
    try:
        saved = saved_config(context)
    except SetupError:
        return found  # Saving says what is wrong with the file.
    for key in SETTINGS:
        if get_key(saved, key) != get_key(context.config, key):
            is_flag = key == "probes.enabled" and _is_loaded(context) and not saved.probes.enabled
            found[key] = phrase("note.flag") if is_flag else why_not_loaded(context)
    return found


def _is_loaded(context: AdminContext) -> bool:
    path = context.config_file
    is_edited = path.exists() and path.stat().st_mtime > context.config_loaded_at
    return context.is_config_current and not is_edited


def why_not_loaded(context: AdminContext) -> Phrase:
    return phrase("note.not_loaded" if context.is_config_current else "note.restart")


def _without_effect(config: Config) -> Iterator[tuple[str, Phrase]]:
    """Those that other settings override. Of two reasons, the later counts."""
    for name in ("words", "canary"):
        if not config.probes.of(name).enabled:
            yield f"probes.{name}.every", phrase("note.probe_off", name=name)
    if not config.probes.enabled:
        for key in SETTINGS:
            if key.startswith("probes.") and key != "probes.enabled":
                yield key, phrase("note.probing_off")
    if config.notify_on_ok and not config.all_channels:
        yield "notify_on_ok", phrase("note.no_channel")
    elif config.notify_on_ok and not config.probes.enabled:
        yield "notify_on_ok", phrase("note.probing_off")
    if not config.halt_on_mismatch and any(each.do == "halt" for each in config.actions):
        yield "halt_on_mismatch", phrase("note.own_halt")
    if not config.notify_desktop and any(each.to == "desktop" for each in config.notify):
        yield "notify_desktop", phrase("note.own_desktop")


def saved_config(context: AdminContext) -> Config:
    """What the file says. Flags, or a reload that was refused, set the proxy's own apart."""
    path = context.config_file
    return read_document(path, Config, if_empty={}) if path.exists() else Config()


def check_keys(keys: Collection[str]) -> None:
    if not set(keys) <= set(SETTINGS):
        raise refusal(400, "bad_setting", f"Only these can be set here: {', '.join(SETTINGS)}.")


async def save(context: Callable[[], AdminContext], changes: Mapping[str, Any]) -> bool:
    """Write the file, and return whether the changes have then come into force."""
    before = context()
    try:
        await asyncio.to_thread(set_keys, before.config_file, changes, check_desktop)
    except SetupError as error:
        raise refusal(400, "bad_setting", str(error)) from None
    before.data_dir.request_reload()
    saved = await asyncio.to_thread(saved_config, before)
    # An entry of `models.allow` cannot be asked for until it is there.
    keys = [key if key in SETTINGS else "models" for key in changes]
    deadline = time.monotonic() + _RELOAD_LIMIT_S
    while any(get_key(context().config, key) != get_key(saved, key) for key in keys):
        if context().config is not before.config or not context().is_config_current:
            deadline = min(deadline, time.monotonic() + _SETTLING_S)
        if time.monotonic() > deadline:
            return False
        await asyncio.sleep(_POLL_S)
    return True

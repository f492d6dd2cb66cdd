"""What every command shares: the data folder, the config, and the options that name them."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from servedby.core.datadir import DataDir
from servedby.core.phrases import Language
from servedby.core.urls import Address

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.store import Connection, Store

EXIT_FAULT = 1
EXIT_NO_CONCLUSION = 3

json_option = click.option("--json", "as_json", is_flag=True, help="One JSON object a line.")


def location_options[F: Callable[..., Any]](command: F) -> F:
    """Accepted before and after the command's name."""
    for flag, meaning in (
        ("--config", "Config file. [default: $SERVEDBY_CONFIG, or config.yaml in the data folder]"),
        ("--data-dir", "Data folder. [default: $SERVEDBY_DATA_DIR, or ~/.servedby]"),
    ):
        command = click.option(
            flag, type=Path, metavar="PATH", expose_value=False, callback=_remember, help=meaning
        )(command)
    return command


def _remember(ctx: click.Context, option: click.Parameter, path: Path | None) -> None:
    if path:
        ctx.meta[f"servedby.{option.name}"] = path


def given_path(option: str) -> Path | None:
    return click.get_current_context().meta.get(f"servedby.{option}")


def data_dir() -> DataDir:
    return DataDir.locate(given_path("data_dir"))


def config_file() -> Path:
    """It may not exist yet."""
    from servedby.config.loading import config_path

    return (config_path(given_path("config"), data_dir()) or data_dir().default_config).absolute()


def load_config() -> "Config":
    from servedby import config

    loaded = config.load_config(given_path("config"), data_dir())
    speak(loaded.language)
    return loaded


def speak(chosen: Language) -> None:
    click.get_current_context().meta["servedby.language"] = chosen


def language() -> Language:
    """That of the config, once it is loaded."""
    context = click.get_current_context(silent=True)
    chosen: Language = context.meta.get("servedby.language", "en") if context else "en"
    return chosen


@contextmanager
def opened_store() -> Iterator["Store"]:
    """With no proxy running, nothing else would bring the status line up to date."""
    from servedby.actions import glance
    from servedby.store import StoreUnavailableError

    with _store() as store:
        try:
            yield store
        finally:
            with suppress(OSError, StoreUnavailableError), store.read() as db:
                glance.publish(db, data_dir(), time.time())


@contextmanager
def _store() -> Iterator["Store"]:
    from servedby.store import Store, StoreUnavailableError

    data_dir().create()
    try:
        with closing(Store.of(load_config(), data_dir())) as store:
            yield store
    except StoreUnavailableError as error:
        click.echo(f"Error: {error.told(language())}", err=True)
        sys.exit(EXIT_NO_CONCLUSION)


@contextmanager
def reading() -> Iterator["Connection"]:
    with _store() as store, store.read() as db:
        yield db


def parsed_by(parse: Callable[[str], Any]) -> Callable[..., Any]:
    """An option callback that reports a ValueError without repeating the value."""

    def callback(_ctx: click.Context, _option: click.Parameter, value: Any) -> Any:
        try:
            if isinstance(value, tuple):
                return tuple(map(parse, value))
            return None if value is None else parse(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from None

    return callback


def host_option(meaning: str) -> Callable[..., Any]:
    """It takes a pasted base URL too."""

    def as_stored(text: str) -> str:
        return Address.of_url(text if "//" in text else f"//{text}").label

    return click.option("--host", callback=parsed_by(as_stored), help=meaning)

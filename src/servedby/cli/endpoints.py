"""The flags of the commands that call an endpoint themselves."""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from servedby.cli.context import data_dir, parsed_by
from servedby.core.address_text import parse_base_url
from servedby.core.hashing import Hasher
from servedby.core.words import DialectName

if TYPE_CHECKING:
    from servedby.config import Config
    from servedby.upstream.budget import RunWallet
    from servedby.upstream.caller import Services
    from servedby.upstream.routes import Route

_USUAL_KEY_VARIABLE = "OPENAI_API_KEY"

existing_file = click.Path(exists=True, dir_okay=False, path_type=Path)
dry_run_option = click.option("--dry-run", is_flag=True, help="Show the cost, and send nothing.")


def endpoint_options[F: Callable[..., Any]](*, several_models: bool = False) -> Callable[[F], F]:
    return lambda command: _with_options(command, several_models)


def _with_options[F: Callable[..., Any]](command: F, several_models: bool) -> F:
    for option in (
        dry_run_option,
        click.option(
            "--max-tokens",
            type=click.IntRange(0, 2**40),
            help="This run's budget, for each endpoint. [default: probes.budget.target_tokens]",
        ),
        click.option(
            "--max-usd",
            type=click.FloatRange(min=0),
            help="The same in dollars. [default: probes.budget.target_usd]",
        ),
        click.option("--upstream-ca", type=existing_file, help="Trust this CA too."),
        click.option(
            "--dialect", type=click.Choice(get_args(DialectName)), help="[default: by host]"
        ),
        click.option(
            "--api-key-env",
            metavar="NAME",
            help=f"The variable that holds the key. [default: {_USUAL_KEY_VARIABLE}]",
        ),
        click.option(
            "--model",
            required=True,
            multiple=several_models,
            help="The model to ask for." + " Repeatable." * several_models,
        ),
        click.option(
            "--base-url", required=True, metavar="URL", callback=parsed_by(parse_base_url)
        ),
    ):
        command = option(command)
    return command


def hasher() -> Hasher:
    return Hasher(data_dir().hash_secret())


def usual_key_variable() -> str | None:
    """A server may need no key, so only a variable that the user named has to be set."""
    return _USUAL_KEY_VARIABLE if os.environ.get(_USUAL_KEY_VARIABLE) else None


def route_to(base_url: str, model: str, api_key_env: str | None, dialect: str | None) -> "Route":
    from servedby.config.schema import ConfiguredTarget
    from servedby.upstream.configured import configured_route

    variable = api_key_env or usual_key_variable()
    entry = ConfiguredTarget.model_construct(
        base_url=base_url, model=model, api_key_env=variable, dialect=dialect
    )
    return configured_route(entry, os.environ, hasher())


def run_wallet(
    config: "Config", max_tokens: int | None, max_usd: float | None, max_calls: int | None = None
) -> "RunWallet":
    from servedby.store.spend import Spend
    from servedby.upstream.budget import RunWallet

    budget = config.probes.budget
    limit = Spend(
        budget.target_tokens if max_tokens is None else max_tokens,
        budget.target_usd if max_usd is None else max_usd,
    )
    return RunWallet(limit, max_calls)


@asynccontextmanager
async def opened_services(config: "Config", upstream_ca: Path | None) -> AsyncIterator["Services"]:
    from servedby.proxy.trust import upstream_roots
    from servedby.upstream.caller import Services
    from servedby.upstream.prices import Prices
    from servedby.upstream.transport import open_session

    roots = upstream_roots(data_dir(), upstream_ca or config.upstream_ca, os.environ)
    async with open_session(roots) as session:
        yield Services(session, Prices(config.prices), hasher())


@contextmanager
def counting_calls(label: str, total: int | None = None) -> Iterator[Callable[[], None]]:
    """Shows progress on a terminal's standard error."""
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

    errors = Console(stderr=True)
    columns = (label, BarColumn(), MofNCompleteColumn(), "calls", TimeElapsedColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=total)
        yield lambda: bar.advance(task)

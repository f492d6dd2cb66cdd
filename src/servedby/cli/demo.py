"""`servedby demo`."""

import asyncio
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click

from servedby.cli.context import data_dir, given_path, load_config, location_options
from servedby.cli.output import console
from servedby.core.datadir import DataDir


@click.command()
@click.option("--once", is_flag=True, help="Stop after the first swap. Exits 0 if it was caught.")
@location_options
def demo(once: bool) -> None:
    """Watch a fake provider swap models, and get caught.

    Needs no key and no network. Its data is thrown away, unless you name a data folder.
    """
    from servedby.demo.story import play

    admin = load_config().admin
    keep = given_path("data_dir") or os.environ.get("SERVEDBY_DATA_DIR")
    caught = not once
    with (
        tempfile.TemporaryDirectory() as scratch,
        suppress(KeyboardInterrupt, asyncio.CancelledError),
    ):
        folder = data_dir() if keep else DataDir(Path(scratch) / "data")
        caught = asyncio.run(play(folder, Path(scratch), admin, console(), once=once))
    sys.exit(0 if caught else 1)

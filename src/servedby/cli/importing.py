"""`servedby import`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING

import click

from servedby.cli import endpoints
from servedby.cli.context import data_dir, json_option, location_options, opened_store
from servedby.cli.output import print_json
from servedby.cli.proxy_options import capture_option, config_reader

if TYPE_CHECKING:
    from rich.progress import Progress

    from servedby.core.hashing import Hasher
    from servedby.recordings.spool import Spool


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=click.Path(dir_okay=False, path_type=Path))
@capture_option
@json_option
@location_options
def import_(files: tuple[Path, ...], capture: bool, as_json: bool) -> None:
    """Feed HAR, mitmproxy flow or OTLP files through the pipeline, in recorded time."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    from servedby.recordings.spool import spool_in
    from servedby.worker.ingest import Ingest

    hasher, counts = endpoints.hasher(), Counter[str]()
    errors = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    bars = Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal)
    with opened_store() as store, spool_in(data_dir().root) as spool, bars as progress:
        # All is read before anything is stored, so a file that cannot be read leaves no half.
        for path in files:
            _read(path, hasher, spool, progress, counts)
        ingest = Ingest(store, hasher, config_reader(capture=capture)(), is_live=False)
        task = progress.add_task("Analysing", total=len(spool))
        for batch in spool.batches():
            result = ingest(batch)
            counts["imported"] += len(result.parsed)
            counts["already_known"] += result.duplicates
            counts["incidents"] += sum(news.event in ("opened", "noted") for news in result.news)
            progress.advance(task, len(batch))

    if as_json:
        print_json([{k: counts[k] for k in ("imported", "already_known", "damaged", "incidents")}])
        return
    click.echo(
        f"Exchanges imported: {counts['imported']}. Already known: {counts['already_known']}. "
        f"Damaged entries: {counts['damaged']}. New incidents: {counts['incidents']}."
    )
    if capture and counts["already_known"]:
        click.echo("Known exchanges are not captured. For those, import into a new --data-dir.")
    if counts["imported"]:
        click.echo("See `servedby status` and `servedby incidents`.")


def _read(
    path: Path, hasher: "Hasher", spool: "Spool", progress: "Progress", counts: Counter[str]
) -> None:
    from servedby.recordings.entries import Damage
    from servedby.recordings.files import read_recording

    before, task = len(spool), progress.add_task("Reading", total=None)
    for item in read_recording(path, hasher):
        progress.advance(task)
        if not isinstance(item, Damage):
            spool.add(item)
        else:
            counts["damaged"] += 1
            progress.console.print(f"{path}: skipped entry {item.entry}: {item.reason}.")
    progress.remove_task(task)
    progress.console.print(f"Read {path}: {len(spool) - before} requests to look at.")

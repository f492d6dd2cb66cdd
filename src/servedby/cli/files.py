"""`servedby files`."""

from pathlib import Path

import click

from servedby.cli.context import location_options
from servedby.core.bundled import FOLDERS, bundled
from servedby.core.errors import SetupError


@click.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--force", is_flag=True, help="Replace files that you have changed.")
@location_options
def files(folder: Path, force: bool) -> None:
    """Write the bundled dashboards, alert rules, suites and example configs into FOLDER."""
    contents = {
        folder / name / path.relative_to(bundled(name)): path.read_bytes()
        for name in FOLDERS
        for path in sorted(bundled(name).rglob("*"))
        if path.is_file() and "__pycache__" not in path.parts
    }
    try:
        changed = [p for p, ours in contents.items() if p.exists() and p.read_bytes() != ours]
        if changed and not force:
            raise SetupError(
                f"{changed[0]} differs from ours. Name another folder, or add --force."
            )
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
    except OSError as error:
        raise SetupError(f"Cannot write {error.filename}: {error.strerror}.") from None
    click.echo(f"Wrote {len(contents)} files into {', '.join(str(folder / f) for f in FOLDERS)}.")

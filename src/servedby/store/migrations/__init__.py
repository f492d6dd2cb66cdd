"""Schema migrations. Files in `versions/` are append-only once released."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection


class NewerSchemaError(Exception):
    """The database has a revision that this release does not know."""


def upgrade(db: Connection) -> None:
    config = Config(attributes={"connection": db})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise NewerSchemaError from error

"""Apps, traces and the user's own scores."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("incidents", sa.Column("notes", sa.JSON()))
    for name in ("app", "trace_id", "response_id"):
        op.add_column("exchanges", sa.Column(name, sa.Text()))
    _add_affected_apps()
    _add_sightings()


def _add_affected_apps() -> None:
    for name in ("apps", "traces"):
        op.add_column("incidents", sa.Column(name, sa.JSON()))


def _add_sightings() -> None:
    op.create_table(
        "sightings",
        sa.Column("uid", sa.Text(), primary_key=True),
        sa.Column("exchange_uid", sa.Text(), nullable=False),
        sa.Column("observer", sa.Text(), nullable=False),
        sa.Column("parent_uid", sa.Text()),
    )
    op.create_index("sightings_by_exchange", "sightings", ["exchange_uid"])

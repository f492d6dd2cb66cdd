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
    _add_scores()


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


def _add_scores() -> None:
    op.create_table(
        "scores",
        sa.Column("id", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("value", sa.Double(), nullable=False),
        sa.Column("scope", sa.Text(), nullable=False),
        sa.Column("scored_id", sa.Text(), nullable=False),
        sa.Column("received_at", sa.Double(), nullable=False),
        sa.Column("counted_for", sa.JSON(), nullable=False),
        sa.Column("due_at", sa.Double()),
    )
    op.create_index("scores_by_scored_id", "scores", ["scored_id", "scope", "name"], unique=True)
    op.create_index("scores_by_name", "scores", ["name"])
    ids = [("exchanges", name) for name in ("response_id", "request_id", "trace_id")]
    for table, column in (*ids, ("scores", "due_at")):
        where = sa.text(f"{column} IS NOT NULL")
        op.create_index(
            f"{table}_by_{column}", table, [column], sqlite_where=where, postgresql_where=where
        )

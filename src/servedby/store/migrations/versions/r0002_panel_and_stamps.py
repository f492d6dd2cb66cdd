"""What the panel looks up; and stamps on states, so that a process can keep them in memory."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("states", sa.Column("stamp", sa.BigInteger()))
    op.create_index("states_by_stamp", "states", ["stamp"])
    op.create_index("states_by_name", "states", ["name"])
    op.create_index("exchanges_by_conversation", "exchanges", ["conversation"])
    op.create_index("probe_rounds_in_order", "probe_rounds", ["target_id", "probe", "id"])
    op.add_column("incidents", sa.Column("acknowledged_at", sa.Double()))

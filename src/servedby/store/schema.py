"""Today's tables. A change here needs a new file in `migrations/versions/`."""

from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    UniqueConstraint,
    text,
)

REVISION = "0005"

metadata = MetaData()

# SQLite numbers rows by itself only for a column declared as plain INTEGER.
_RowId = BigInteger().with_variant(Integer, "sqlite")


def _required(name: str, *details: Any) -> Column[Any]:
    return Column(name, *details, nullable=False)


def _id() -> Column[Any]:
    return Column("id", _RowId, primary_key=True)


def _key(name: str) -> Column[Any]:
    return Column(name, Text, primary_key=True)


def _target_id() -> Column[Any]:
    return _required("target_id", _RowId, ForeignKey("targets.id"))


def _sparse_index(table: str, column: str) -> Index:
    """Of the rows that have a value. The others cost it nothing."""
    # The migrations make it so in PostgreSQL too. To say that here would load 2 MB of its dialect.
    return Index(f"{table}_by_{column}", column, sqlite_where=text(f"{column} IS NOT NULL"))


targets = Table(
    "targets",
    metadata,
    _id(),
    _required("host", Text),
    _required("model", Text),
    _required("account", Text),
    _required("first_seen_at", Double),
    _required("last_seen_at", Double),
    _required("exchanges", BigInteger),
    Column("served_model", Text),
    Column("identity", Text),
    UniqueConstraint("host", "model", "account", name="targets_by_name"),
)

exchanges = Table(
    "exchanges",
    metadata,
    _id(),
    _required("uid", Text),
    _required("time", Double),
    _target_id(),
    _required("dialect", Text),
    Column("status", Integer),
    _required("outcome", Text),
    Column("error", Text),
    _required("identity", Text),
    Column("returned_model", Text),
    Column("served_model", Text),
    Column("system_fingerprint", Text),
    Column("request_id", Text),
    Column("input_tokens", BigInteger),
    Column("output_tokens", BigInteger),
    Column("cached_tokens", BigInteger),
    Column("cache_write_tokens", BigInteger),
    Column("reasoning_tokens", BigInteger),
    Column("finish_reason", Text),
    _required("tool_calls", JSON),
    _required("refusal", Boolean),
    Column("text_chars", Integer),
    _required("streamed", Boolean),
    Column("latency_s", Double),
    Column("first_token_s", Double),
    Column("cost_usd", Double),
    Column("client", Text),
    Column("requested_effort", Text),
    Column("served_effort", Text),
    Column("requested_tier", Text),
    Column("served_tier", Text),
    Column("conversation", Text),
    Column("prompt_hash", Text),
    _required("faults", JSON),
    Column("rerouted_from", Text),
    _required("stored_at", Double),
    Column("provider", Text),
    Column("app", Text),
    Column("trace_id", Text),
    Column("response_id", Text),
    Index("exchanges_by_uid", "uid", unique=True),
    Index("exchanges_by_time", "time"),
    Index("exchanges_by_conversation", "conversation"),
    *(_sparse_index("exchanges", name) for name in ("response_id", "request_id", "trace_id")),
)

# The user's own. `counted_for` lists targets and apps, and `due_at` is when to look for more.
scores = Table(
    "scores",
    metadata,
    _id(),
    _required("name", Text),
    _required("value", Double),
    _required("scope", Text),
    _required("scored_id", Text),
    _required("received_at", Double),
    _required("counted_for", JSON),
    Column("due_at", Double),
    Index("scores_by_scored_id", "scored_id", "scope", "name", unique=True),
    Index("scores_by_name", "name"),
    _sparse_index("scores", "due_at"),
)

sightings = Table(
    "sightings",
    metadata,
    _key("uid"),
    _required("exchange_uid", Text),
    _required("observer", Text),
    Column("parent_uid", Text),
    Index("sightings_by_exchange", "exchange_uid"),
)

# Here and in `findings`, `content` is typed, and the other columns give it in English, for SQL.
incidents = Table(
    "incidents",
    metadata,
    _id(),
    _target_id(),
    _required("kind", Text),
    _required("cause", Text),
    _required("severity", Text),
    _required("summary", Text),
    _required("opened_at", Double),
    Column("resolved_at", Double),
    _required("is_live", Boolean),
    Column("acknowledged_at", Double),
    Column("content", JSON),
    Column("notes", JSON),
    Column("apps", JSON),
    Column("traces", JSON),
    Index("incidents_by_target", "target_id", "resolved_at"),
)

findings = Table(
    "findings",
    metadata,
    _id(),
    _required("incident_id", _RowId, ForeignKey("incidents.id")),
    _required("detector", Text),
    _required("kind", Text),
    _required("cause", Text),
    _required("severity", Text),
    _required("summary", Text),
    _required("evidence", JSON),
    _required("first_at", Double),
    _required("last_at", Double),
    Column("cleared_at", Double),
    Column("content", JSON),
    Index("findings_by_incident", "incident_id"),
)

# What detectors remember. An empty account stands for all accounts, and * for all hosts or models.
states = Table(
    "states",
    metadata,
    _key("host"),
    _key("model"),
    _key("account"),
    _key("name"),
    _required("value", JSON),
    Column("stamp", BigInteger),
    Index("states_by_stamp", "stamp"),
    Index("states_by_name", "name"),
)

baselines = Table(
    "baselines",
    metadata,
    _key("host"),
    _key("model"),
    _key("probe"),
    _key("version"),
    _required("counts", JSON),
    _required("rounds", Integer),
    Column("pinned_at", Double),
    Column("retired_at", Double),
)

observations = Table(
    "observations",
    metadata,
    _id(),
    _required("host", Text),
    _required("model", Text),
    _required("cohort", Text),
    _required("settings", Text),
    _required("content", JSON),
    Index("observations_by_cohort", "host", "model", "cohort"),
)

probe_rounds = Table(
    "probe_rounds",
    metadata,
    _id(),
    _target_id(),
    _required("probe", Text),
    _required("version", Text),
    _required("time", Double),
    _required("outcome", Text),
    Column("evidence", Text),
    _required("detail", Text),
    Column("problem", Text),
    Column("conversation", Text),
    Column("change_score", Double),
    Column("score", Double),
    _required("figures", JSON),
    _required("transcript", JSON),
    Column("phrases", JSON),
    Index("probe_rounds_by_target", "target_id", "probe", "time"),
    Index("probe_rounds_in_order", "target_id", "probe", "id"),
)

spend = Table(
    "spend",
    metadata,
    _key("day"),
    Column("target_id", _RowId, ForeignKey("targets.id"), primary_key=True),
    Column("enrolling", Boolean, primary_key=True),
    _required("tokens", BigInteger),
    _required("usd", Double),
)

captures = Table(
    "captures",
    metadata,
    _id(),
    _required("time", Double),
    _required("model", Text),
    _required("expires_at", Double),
    _required("size_bytes", Integer),
    _required("content", LargeBinary),
    Index("captures_by_expiry", "expires_at", "size_bytes"),
)

events = Table(
    "events",
    metadata,
    _id(),
    _target_id(),
    Column("incident_id", _RowId),
    _required("what", Text),
    _required("time", Double),
)

actions = Table(
    "actions",
    metadata,
    _id(),
    _required("key", Text),
    _target_id(),
    Column("incident_id", _RowId),
    _required("kind", Text),
    _required("name", Text),
    Column("conversation", Text),
    _required("state", Text),
    _required("attempts", Integer),
    _required("created_at", Double),
    _required("updated_at", Double),
    _required("due_at", Double),
    _required("detail", Text),
    _required("payload", JSON),
    Index("actions_by_key", "key", unique=True),
    Index("actions_by_state", "state"),
    Index("actions_by_incident", "incident_id"),
)

leases = Table(
    "leases",
    metadata,
    _key("host"),
    _key("model"),
    _key("account"),
    _required("holder", Text),
    _required("expires_at", Double),
)

shared_files = Table("shared_files", metadata, _key("name"), _required("content", LargeBinary))

banks = Table("banks", metadata, _key("name"), _required("content", JSON))

orders = Table(
    "orders",
    metadata,
    _id(),
    _target_id(),
    Column("conversation", Text),
    _required("probes", JSON),
    _required("is_taken", Boolean),
    Column("round_ids", JSON),
)

gaps = Table(
    "gaps",
    metadata,
    _key("reason"),
    _key("host"),
    _required("count", BigInteger),
    _required("last_at", Double),
)

"""Orders from `probe now` to the running worker, which alone holds borrowed keys and contexts."""

from dataclasses import dataclass

from sqlalchemy import Connection, select

from servedby.store.schema import orders

# Built once: it is polled, and building it costs more than running it.
_WAITING = select(orders).where(~orders.c.is_taken)


@dataclass(frozen=True, slots=True)
class Order:
    id: int
    target_id: int
    conversation: str | None
    probes: list[str]
    is_taken: bool
    round_ids: list[int] | None
    """None until it is done."""


def place(db: Connection, target_id: int, conversation: str | None, probes: list[str]) -> int:
    row = {
        "target_id": target_id,
        "conversation": conversation,
        "probes": probes,
        "is_taken": False,
    }
    return int(db.execute(orders.insert().returning(orders.c.id), row).scalar_one())


def waiting(db: Connection) -> list[Order]:
    return [Order(**row._asdict()) for row in db.execute(_WAITING)]


def get(db: Connection, order_id: int) -> Order:
    return Order(**db.execute(select(orders).where(orders.c.id == order_id)).one()._asdict())


def take(db: Connection, order_id: int) -> bool:
    untaken = (orders.c.id == order_id) & ~orders.c.is_taken
    return bool(db.execute(orders.update().where(untaken).values(is_taken=True)).rowcount)


def complete(db: Connection, order_id: int, round_ids: list[int]) -> None:
    db.execute(orders.update().where(orders.c.id == order_id).values(round_ids=round_ids))


def remove(db: Connection, order_id: int) -> None:
    db.execute(orders.delete().where(orders.c.id == order_id))

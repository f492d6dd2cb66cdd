"""The files that all replicas must have alike. The first to start provides them."""

from sqlalchemy import Connection, select

from servedby.store.schema import shared_files


def agree_on(db: Connection, name: str, own: bytes) -> bytes:
    content: bytes | None = db.scalar(
        select(shared_files.c.content).where(shared_files.c.name == name)
    )
    if content is None:
        db.execute(shared_files.insert(), {"name": name, "content": own})
    return own if content is None else content

"""The database. `Store` opens transactions; each other module holds one subject's queries."""

from sqlalchemy import Connection

from servedby.store.database import Store, StoreUnavailableError

__all__ = ["Connection", "Store", "StoreUnavailableError"]

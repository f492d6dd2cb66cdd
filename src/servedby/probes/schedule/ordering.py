"""Asks the running worker for probes, since it alone holds borrowed keys and contexts."""

import asyncio
import time
from collections.abc import Sequence

from servedby.core.exchange import Target
from servedby.core.lacks import SPANS
from servedby.core.rounds import Round
from servedby.store import Store, orders, rounds, targets

_PICK_UP_S = 10.0
_FINISH_S = 1800.0
_POLL_S = 0.1


async def order_rounds(
    store: Store, chosen: Sequence[Target], probes: list[str], conversation: str | None
) -> list[tuple[Target, Round]]:
    """There are none for a target whose key no worker holds."""
    placed: dict[int, Target] = {}
    started = time.monotonic()

    def place() -> None:
        with store.write() as db:
            for target in (each for each in chosen if each.account != SPANS):
                target_id = targets.ensure(db, target, time.time())
                placed[orders.place(db, target_id, conversation, probes)] = target

    def results() -> list[tuple[Target, Round]] | None:
        with store.read() as db:
            latest = [orders.get(db, order_id) for order_id in placed]
            waited_s = time.monotonic() - started
            for each in latest:
                if each.round_ids is None and waited_s < (
                    _FINISH_S if each.is_taken else _PICK_UP_S
                ):
                    return None
            done = [(placed[o.id], rounds.get(db, i)) for o in latest for i in o.round_ids or []]
        return [(target, each) for target, each in done if each]

    def withdraw() -> None:
        with store.write() as db:
            for order_id in placed:
                orders.remove(db, order_id)

    await asyncio.to_thread(place)
    try:
        while (done := await asyncio.to_thread(results)) is None:
            await asyncio.sleep(_POLL_S)
        return done
    finally:
        await asyncio.to_thread(withdraw)

import asyncio
import gc
import weakref

import pytest

from servedby.addons import sweeping


class Connection:
    def __init__(self):
        self.itself = self


@pytest.mark.parametrize(("opened", "closed", "is_swept"), [(20, 20, True), (250, 20, False)])
def test_closed_connections_are_freed_once_that_is_worth_a_stall(
    monkeypatch, request, opened, closed, is_swept
):
    monkeypatch.setattr(sweeping, "DELAY_S", 0)
    gc.disable()
    request.addfinalizer(gc.enable)
    addon, garbage = sweeping.Sweeping(), weakref.ref(Connection())

    async def come_and_go():
        for hook, times in ((addon.client_connected, opened), (addon.client_disconnected, closed)):
            for _ in range(times):
                hook(None)
        await asyncio.sleep(0.01)

    asyncio.run(come_and_go())

    assert (garbage() is None) == is_swept

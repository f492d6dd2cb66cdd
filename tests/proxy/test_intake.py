"""A batch is one transaction, which other writers wait for. So it must stay small."""

import asyncio
from types import SimpleNamespace

import pytest

from servedby.config import Config
from servedby.processes.pipe import Packed
from servedby.worker.ingest import Ingest
from servedby.worker.intake import Intake
from tests.support import wire
from tests.support.long_sessions import Session


@pytest.mark.parametrize(("is_captured", "expected"), [(False, [12]), (True, [5, 5, 2])])
def test_what_long_requests_share_counts_in_full_if_it_is_captured(store, is_captured, expected):
    steps = [(f"Step {n}.", f"{n}.py", f"line {n} " * 500) for n in range(200)]
    body = wire.as_bytes(Session("chat", "Be careful.", [], "Fix it.", steps).body())
    config = Config.model_validate({"capture": {"enabled": is_captured, "sample": 0}})
    ingest, sizes = Ingest(store, wire.HASHER, config), []
    intake = Intake(ingest, SimpleNamespace(), lambda _, n: sizes.append(n), has_replicas=False)

    intake.put([wire.capture(body, uid=str(n)) for n in range(12)])
    intake.close()
    asyncio.run(intake.run())

    assert [size for size in sizes if size] == expected


def test_a_packed_capture_is_stored_like_any_other(store):
    ingest, stored = Ingest(store, wire.HASHER, Config()), []
    intake = Intake(
        ingest, SimpleNamespace(), lambda new, _: stored.extend(new.parsed), has_replicas=False
    )

    intake.put([wire.capture(uid="plain"), Packed.of(wire.capture(uid="packed"))])
    intake.close()
    asyncio.run(intake.run())

    assert [(each.exchange.uid, each.exchange.outcome) for each in stored] == [
        ("plain", "ok"),
        ("packed", "ok"),
    ]

"""Every metric, as a worker with an empty store would describe it."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from servedby.metrics.live import Metrics
from servedby.metrics.stored import StoredState
from servedby.store import Store


def page() -> Iterator[str]:
    yield "# Metrics reference\n"
    yield "[Production](../production.md#get-alerts) shows how to use them.\n"
    yield "| Metric | Type | Labels | Meaning |\n|---|---|---|---|"
    live = Metrics()
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder, "db"))) as store:
        stored = list(StoredState(store, live.has_labels).collect())
    # The library has no public way to ask for the labels of a family without samples.
    labels = {each.name: each._labelnames for each in stored}
    labels |= {c._name: c._labelnames for c in vars(live).values() if hasattr(c, "_labelnames")}
    for each in sorted([*live.registry.collect(), *stored], key=lambda each: each.name):
        name = each.name + "_total" * (each.type == "counter")
        names = ", ".join(f"`{label}`" for label in labels[each.name])
        yield f"| `{name}` | {each.type} | {names} | {each.documentation} |"

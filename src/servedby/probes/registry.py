"""Builds the kinds of probe, in this installation's wording."""

from importlib import import_module

from servedby.config.probes import Probes
from servedby.core.hashing import Hasher
from servedby.core.words import PROBE_NAMES
from servedby.probes.kinds.base import ProbeKind
from servedby.probes.wording import Wording


def load_kinds(settings: Probes, hasher: Hasher) -> dict[str, ProbeKind]:
    """Those that are not scheduled too, since they can be asked for. Raises SetupError."""
    built = (
        import_module(f"servedby.probes.kinds.{name}").build(settings, Wording(hasher, name))
        for name in PROBE_NAMES
    )
    return {kind.name: kind for kind in built if kind}

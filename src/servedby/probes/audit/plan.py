"""Which probes an audit runs, in which order, and what that can cost."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from servedby.core.errors import SetupError
from servedby.core.exchange import Target
from servedby.core.phrases import Phrase, phrase
from servedby.core.words import audit_probe_names
from servedby.identity.abilities import takes_pictures
from servedby.identity.claims import Claim
from servedby.probes.audit.draws import DRAWS_AT_REFERENCE, REFERENCE_HEAD_START
from servedby.probes.kinds.base import ProbeKind
from servedby.store import Connection, audits, banks
from servedby.upstream.routes import Route

_ONLY_IF_ASKED_FOR = {"context"}
# A trusted endpoint tells more than these can, and gets their calls.
_IN_PLACE_OF_A_REFERENCE = {"self_report", "floor", "facts"}
_ASK_AGAIN_ALONE = ("tokens", "facts")


@dataclass(frozen=True, slots=True)
class Plan:
    claim: Claim
    kinds: list[ProbeKind]
    left_out: dict[str, Phrase]
    """Each with the reason."""
    has_a_bank_of_facts: bool

    def most_rounds(
        self, own: Target, reference: Target | None, calls: int
    ) -> list[tuple[Target, ProbeKind, float]]:
        """What is left of the allowance goes to the last probe that can use it."""
        counts = {}
        for kind in self.kinds:
            counts[kind.name] = min(1, calls / len(kind.cells))
            calls -= round(counts[kind.name] * len(kind.cells))
        for kind in reversed(self.kinds):
            if kind.name in _ASK_AGAIN_ALONE or (kind.is_statistical and reference):
                counts[kind.name] += calls / len(kind.cells)
                break
        rounds = []
        for kind in self.kinds:
            rounds.append((own, kind, count := counts[kind.name]))
            if reference and kind.baseline_rounds:
                drawn = count * DRAWS_AT_REFERENCE + REFERENCE_HEAD_START
                there = drawn if kind.is_statistical else max(count, kind.baseline_rounds)
                rounds.append((reference, kind, there))
        return rounds


def make_plan(
    db: Connection,
    known: Mapping[str, ProbeKind],
    route: Route,
    claim: Claim,
    only: Collection[str],
    *,
    has_reference: bool,
) -> Plan:
    stored = banks.listed(db).values()
    has_facts = any(each.kind == "facts" for each in stored)
    if "facts" in only and not has_facts:
        raise SetupError("There is no bank of facts. Get one with `servedby bank fetch`.")
    # Only the probe that made a finding can clear it.
    accusing = {each.source for each in audits.standing(db, route.target)}
    skipped = _ONLY_IF_ASKED_FOR | (_IN_PLACE_OF_A_REFERENCE - accusing if has_reference else set())
    # A host may quietly leave a picture out for a model that reads only text.
    if not takes_pictures(claim.model):
        skipped |= {"picture"} - accusing
    names = [name for name in audit_probe_names() if name in only or not (only or name in skipped)]
    usable = [each for each in stored if not only or each.kind in only]

    offered = (known[name].for_model(claim, lambda: usable) for name in (*names, "bank"))
    possible = sorted((each for each in offered if each and each.cells_for(route)), key=_place)
    kinds = [each for each in possible if has_reference or needs_no_reference(each)]
    unaskable = [name for name in only if all(each.name != name for each in possible)]
    left_out = dict.fromkeys(unaskable, phrase("audit.nothing_to_ask"))
    left_out |= {each.name: phrase("audit.no_reference") for each in possible if each not in kinds}
    # With nothing else to do, one round still shows the names, and that the endpoint answers.
    last_resort = (known[n] for n in (names[0], "protocol", "tokens") if known[n].cells_for(route))
    return Plan(claim, kinds or [next(last_resort)], left_out, has_facts)


def needs_no_reference(kind: ProbeKind) -> bool:
    return kind.has_own_reference or not kind.proves


def _place(kind: ProbeKind) -> tuple[bool, bool, bool]:
    """Cheap checks first, then a bank. A statistical test takes whatever calls are left."""
    return kind.is_statistical, bool(kind.proves), not needs_no_reference(kind)

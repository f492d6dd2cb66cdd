"""Whether tool calls, JSON schemas, streams and thinking signatures survive the way to us."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different, Same
from servedby.core.phrases import phrase
from servedby.core.words import Fault, Kind
from servedby.dialects.fields import dig, parse_json
from servedby.dialects.probing import Feature, Question
from servedby.dialects.quirks import Manner, Quirks
from servedby.dialects.reading import Reading
from servedby.identity.names import parse_name
from servedby.messages import say
from servedby.probes.kinds.base import Answered, ProbeKind, Tallies, UnusableError, too_few_answers
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.upstream.answers import text_of
from servedby.upstream.caller import Caller
from servedby.upstream.faults import faults_of
from servedby.upstream.quirks import rejection_in
from servedby.upstream.routes import Route

_WORKS, _IGNORED, _REFUSED = "works", "ignored", "refused"
# One answer is enough to show these. A weak model commits the others too.
_TELLING_FAULTS = (
    Fault.MISSING_TOOL_CALL,
    Fault.INVALID_TOOL_ARGUMENTS,
    Fault.UNFINISHED_STREAM,
    Fault.UNSIGNED_THINKING,
    Fault.LEAKED_MARKUP,
)


class Protocol(ProbeKind):
    name = "protocol"
    usable_after_rounds = 0

    def cells_for(self, route: Route) -> Mapping[str, Question]:
        features = set(route.features)
        if parse_name(route.target.model).family != "claude":
            features.discard(Feature.THINKING)
        return {cell: q for cell, q in self.cells.items() if q.feature in features}

    def manner(self, quirks: Quirks) -> Manner:
        return Manner(provider=quirks.provider)

    async def ask(self, cell: str, caller: Caller) -> Answered:
        answered = await super().ask(cell, caller)
        if answered.reading and rejection_in(answered.reading) is not None and answered.problem:
            return replace(answered, category=_REFUSED, remark=say(answered.problem))
        return answered

    def categorise(self, cell: str, reading: Reading) -> str:
        faults = [f for f, seen in faults_of(reading).items() if seen and f in _TELLING_FAULTS]
        if faults:
            return faults[0]
        works = {
            Feature.TOOL: bool(reading.exchange.tool_calls),
            Feature.SCHEMA: isinstance(dig(parse_json(text_of(reading)), "city"), str),
            Feature.STREAM: reading.exchange.streamed,
            Feature.THINKING: bool(reading.reply.thinking_signed),
        }[Feature(cell)]
        if not works and (reading.reply.is_cut_off or cell == Feature.THINKING):
            raise UnusableError("cut_off")
        return _WORKS if works else _IGNORED

    def compare(
        self, baseline: Tallies, rounds: Sequence[Answers], log_threshold: float
    ) -> Comparison:
        # A model may lack a feature. Ignoring one is a fault only if it is known to work.
        tried = {cell: result for cell, result in rounds[-1].items() if result != _REFUSED}
        known = {cell: counts.keys() - {_REFUSED} for cell, counts in baseline.items()}
        broken = {
            cell: result
            for cell, result in tried.items()
            if result != _WORKS and (result != _IGNORED or known.get(cell) == {_WORKS})
        }
        if broken:
            what = phrase("protocol.broken", features=sorted(broken.items()), **broken)
            return Different(what, Kind.PROTOCOL_FAULT, change_score=1.0)
        if not tried:
            return too_few_answers()
        return Same(
            phrase("protocol.tried", features=sorted(rounds[-1].items())),
            is_clear=all(cell in tried for cell, results in known.items() if results),
            is_partial=len(tried) < len(rounds[-1]),
            change_score=0.0,
        )


def build(settings: Probes, wording: Wording) -> Protocol:
    limits = {Feature.TOOL: 128, Feature.SCHEMA: 64, Feature.STREAM: 32, Feature.THINKING: 2048}
    cells = {
        str(feature): Question(wording.one(f"protocol_{feature}"), None, limit, 0.0, feature)
        for feature, limit in limits.items()
    }
    return Protocol(cells, baseline_rounds=2)

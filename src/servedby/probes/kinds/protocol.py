"""Whether tool calls, JSON schemas, streams and thinking signatures survive the way to us."""

from collections.abc import Mapping, Sequence

from servedby.config.probes import Probes
from servedby.core.comparisons import Comparison, Different, Same
from servedby.core.phrases import phrase
from servedby.core.words import Fault, Kind
from servedby.dialects.fields import dig, parse_json
from servedby.dialects.probing import Feature, Question
from servedby.dialects.reading import Reading
from servedby.identity.names import parse_name
from servedby.probes.kinds.base import ProbeKind, Tallies, UnusableError
from servedby.probes.wording import Wording
from servedby.stats.splits import Answers
from servedby.upstream.answers import text_of
from servedby.upstream.faults import faults_of
from servedby.upstream.routes import Route

_WORKS, _IGNORED = "works", "ignored"


class Protocol(ProbeKind):
    name = "protocol"
    usable_after_rounds = 0

    def cells_for(self, route: Route) -> Mapping[str, Question]:
        features = set(route.features)
        if parse_name(route.target.model).family != "claude":
            features.discard(Feature.THINKING)
        return {cell: q for cell, q in self.cells.items() if q.feature in features}

    def categorise(self, cell: str, reading: Reading) -> str:
        faults = [
            f for f, seen in faults_of(reading).items() if seen and f is not Fault.STRAY_SCRIPT
        ]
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
        broken = {
            cell: result
            for cell, result in rounds[-1].items()
            if result != _WORKS and (result != _IGNORED or set(baseline.get(cell, ())) == {_WORKS})
        }
        if broken:
            what = phrase("protocol.broken", features=sorted(broken.items()), **broken)
            return Different(what, Kind.PROTOCOL_FAULT, change_score=1.0)
        tried = phrase("protocol.tried", features=sorted(rounds[-1].items()))
        return Same(tried, is_clear=baseline.keys() <= rounds[-1].keys(), change_score=0.0)


def build(settings: Probes, wording: Wording) -> Protocol:
    limits = {Feature.TOOL: 128, Feature.SCHEMA: 64, Feature.STREAM: 32, Feature.THINKING: 2048}
    cells = {
        str(feature): Question(wording.one(f"protocol_{feature}"), None, limit, 0.0, feature)
        for feature, limit in limits.items()
    }
    return Protocol(cells, baseline_rounds=2)

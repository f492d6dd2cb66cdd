"""Every probe but the bank's, whose prompts come from the store."""

from servedby.config.probes import Probes
from servedby.core.hashing import Hasher
from servedby.probes.kinds.base import Battery
from servedby.probes.kinds.canary import load_canary
from servedby.probes.kinds.context import LongContext, planted_prompts
from servedby.probes.kinds.logprobs import Logprobs, own_openings
from servedby.probes.kinds.numbers import Numbers, own_requests
from servedby.probes.kinds.protocol import Protocol, own_trials
from servedby.probes.kinds.tokens import Tokens, own_strings
from servedby.probes.kinds.words import Words, own_prompts, read_prompts
from servedby.probes.wording import Wording


def load_batteries(settings: Probes, hasher: Hasher) -> dict[str, Battery]:
    """Those that are not scheduled too: they can still be asked for."""

    def wording(probe: type[Battery]) -> Wording:
        return Wording(hasher, probe.name)

    words = settings.words
    batteries = (
        Tokens(own_strings(wording(Tokens)), baseline_rounds=3),
        Words(
            read_prompts(words.prompts) if words.prompts else own_prompts(wording(Words)),
            words.baseline_rounds,
        ),
        Logprobs(own_openings(wording(Logprobs)), baseline_rounds=5),
        Protocol(own_trials(wording(Protocol)), baseline_rounds=2),
        load_canary(settings.canary, hasher),
        Numbers(own_requests(wording(Numbers)), baseline_rounds=3),
        LongContext(
            planted_prompts(wording(LongContext), settings.context.tokens), baseline_rounds=0
        ),
    )
    return {battery.name: battery for battery in batteries}

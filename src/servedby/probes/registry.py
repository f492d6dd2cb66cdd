"""Every probe but the bank's, whose prompts come from the store."""

from servedby.config.probes import Probes
from servedby.core.hashing import Hasher
from servedby.probes.battery import Battery
from servedby.probes.canary.battery import load_canary
from servedby.probes.context import Context, planted_prompts
from servedby.probes.logprobs import Logprobs, own_openings
from servedby.probes.numbers import Numbers, own_requests
from servedby.probes.protocol import Protocol, own_trials
from servedby.probes.tokens import Tokens, own_strings
from servedby.probes.wording import Wording
from servedby.probes.words import Words, own_prompts, read_prompts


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
        Context(planted_prompts(wording(Context), settings.context.tokens), baseline_rounds=0),
    )
    return {battery.name: battery for battery in batteries}

"""Every probe, cheapest first."""

from servedby.config.schema import Probes
from servedby.probes.battery import Battery
from servedby.probes.canary import load_canary
from servedby.probes.words import load_words


def load_batteries(settings: Probes) -> list[Battery]:
    batteries: list[Battery] = []
    if settings.words.enabled:
        batteries.append(load_words(settings.words))
    if settings.canary.enabled:
        batteries.append(load_canary(settings.canary))
    return batteries

"""Makes sense of a capture, up to the point where the store is needed."""

from dataclasses import replace
from urllib.parse import urlsplit

from servedby.checks.base import Setting, Sighting
from servedby.checks.lineage import Genealogist
from servedby.config.schema import Models
from servedby.core.capture import Capture
from servedby.core.exchange import Exchange
from servedby.core.words import Identity
from servedby.dialects import served
from servedby.dialects.catalogue import Catalogue, read_catalogue
from servedby.dialects.reading import Reading, read_capture
from servedby.identity.rules import Names, identify
from servedby.text.templates import template_of
from servedby.upstream.faults import faults_of


class Spotter:
    def __init__(self, setting: Setting, genealogist: Genealogist) -> None:
        self._setting = setting
        self._genealogist = genealogist

    def __call__(self, capture: Capture) -> Sighting | Catalogue | None:
        """Give it each capture once, and in order: it remembers conversations."""
        setting = self._setting
        reading = read_capture(capture, setting.hasher)
        if reading is None:
            return read_catalogue(capture, setting.hasher)
        system = reading.request.system
        exchange = replace(
            reading.exchange,
            identity=_identity(reading, setting.models),
            prompt_hash=setting.hasher(template_of(system), digits=8) if system else None,
        )
        lineage = self._genealogist.trace(replace(reading, exchange=exchange))
        faults = faults_of(reading)
        exchange = replace(
            exchange,
            cost_usd=setting.prices.of_exchange(exchange),
            conversation=lineage.conversation,
            faults=tuple(fault for fault, happened in faults.items() if happened),
        )
        return Sighting(replace(reading, exchange=exchange), lineage, faults, setting)


def identified(reading: Reading, models: Models) -> Exchange:
    return replace(reading.exchange, identity=_identity(reading, models))


def _identity(reading: Reading, models: Models) -> Identity:
    exchange, capture = reading.exchange, reading.capture
    names = Names(
        exchange.target.model,
        exchange.served_model,
        reading.request.fallbacks,
        served.names_a_deployment(exchange.target.host, urlsplit(capture.url).path),
    )
    identity = identify(names, models)
    if identity is Identity.SAME and served.hides_a_fallback(capture.response_headers):
        return Identity.OPAQUE
    return identity

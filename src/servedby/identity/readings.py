"""The identity of an exchange, from all that its request and response say."""

from dataclasses import replace

from servedby.config.hosts import KnownHosts, bundled_hosts
from servedby.config.schema import Models
from servedby.core.exchange import Exchange
from servedby.core.lacks import Lack
from servedby.core.words import Identity
from servedby.dialects import served
from servedby.dialects.reading import Reading
from servedby.identity.rules import Names, identify


def identified(reading: Reading, models: Models, hosts: KnownHosts) -> Exchange:
    return replace(reading.exchange, identity=identity_of(reading, models, hosts))


def identity_of(reading: Reading, models: Models, hosts: KnownHosts) -> Identity:
    exchange, capture = reading.exchange, reading.capture
    names = Names(
        exchange.target.model,
        exchange.served_model,
        reading.request.fallbacks,
        reading.names_a_deployment,
    )
    identity = identify(names, models, hosts.at(exchange.target.host))
    if identity is Identity.SAME and served.hides_a_fallback(capture.response_headers):
        return Identity.OPAQUE
    if identity.is_mismatch and Lack.HOST in reading.lacks:
        # It may well be the host that says it serves this name with that model.
        others = (identify(names, models, host) for host in bundled_hosts())
        return next((each for each in others if not each.is_mismatch), identity)
    return identity

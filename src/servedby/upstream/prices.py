"""What a call cost: the user's own prices first, then the list prices bundled in genai-prices."""

import math
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import lru_cache
from typing import TYPE_CHECKING

from servedby.config.schema import Price
from servedby.core.exchange import Exchange, Usage
from servedby.core.words import Identity

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

_MILLION = 10**6
_RATES: dict[int, tuple[float, ...] | None] = {}
"""By the identity of a price in the library's table, which lives as long as we do."""


class Prices:
    def __init__(self, overrides: Mapping[str, Price]) -> None:
        self._overrides = overrides

    def of_exchange(self, exchange: Exchange) -> float | None:
        # Whoever substitutes a model still bills for the one that was asked for.
        names = [exchange.served_model, exchange.target.model]
        if exchange.identity.is_mismatch or exchange.identity is Identity.UNREPORTED:
            names = [exchange.target.model]
        return self.cost_usd(exchange.target.host, names, exchange.usage, exchange.time)

    def of_own_call(self, exchange: Exchange) -> float | None:
        names = [exchange.target.model, exchange.served_model]
        return self.cost_usd(exchange.target.host, names, exchange.usage, exchange.time)

    def cost_usd(
        self, host: str, models: list[str | None], usage: Usage, time: float
    ) -> float | None:
        """The cost under the first of the names that has a price. Unknown is None, never zero."""
        if usage.input_tokens is None and usage.output_tokens is None:
            return None
        for model in filter(None, models):
            if price := self._overrides.get(model):
                return _at_own_price(price, usage)
        for model in filter(None, models):
            if listed := _look_up(host, model):
                return at_list_price(*listed, usage, time)
        return None


def _at_own_price(price: Price, usage: Usage) -> float:
    cached = min(usage.cached_tokens or 0, usage.input_tokens or 0)
    cached_price = price.input if price.cached_input is None else price.cached_input
    return (
        ((usage.input_tokens or 0) - cached) * price.input
        + cached * cached_price
        + (usage.output_tokens or 0) * price.output
    ) / 1e6


@lru_cache(maxsize=1024)
def _look_up(host: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    # Imported on first use: its table takes a second to load.
    from genai_prices.data_snapshot import get_snapshot

    # A relay has no price list of its own, so the maker's stands in for it.
    for url, name in ((f"https://{host}/", model), (None, model.rpartition("/")[2])):
        with suppress(LookupError):
            return get_snapshot().find_provider_model(name, None, None, url)
    return None


def at_list_price(
    provider: "Provider", model: "ModelInfo", usage: Usage, time: float
) -> float | None:
    """The library takes longer than the rest of an exchange's analysis, so its rates are kept."""
    moment = datetime.fromtimestamp(time, UTC)
    if (key := id(model.get_prices(moment))) not in _RATES:
        _RATES[key] = _flat_rates(provider, model, moment)
    counts = (
        usage.input_tokens,
        usage.output_tokens,
        usage.cached_tokens,
        usage.cache_write_tokens,
    )
    input_, output, cached, written = (count or 0 for count in counts)
    if (rates := _RATES[key]) is None or cached + written > input_:
        return _calculated(provider, model, usage, moment)
    return math.sumprod(rates, (1, input_ - cached - written, output, cached, written))


def _flat_rates(
    provider: "Provider", model: "ModelInfo", moment: datetime
) -> tuple[float, ...] | None:
    """For a request, and for a token of each kind. None if the price has tiers."""
    from genai_prices.types import TieredPrices

    if any(isinstance(each, TieredPrices) for each in vars(model.get_prices(moment)).values()):
        return None
    n = _MILLION
    samples = (Usage(0, 0), Usage(n, 0), Usage(0, n), Usage(n, 0, n), Usage(n, 0, 0, n))
    prices = [_calculated(provider, model, each, moment) for each in samples]
    if len(known := [each for each in prices if each is not None]) < len(samples):
        return None
    return known[0], *((each - known[0]) / n for each in known[1:])


def _calculated(
    provider: "Provider", model: "ModelInfo", usage: Usage, moment: datetime
) -> float | None:
    import genai_prices

    try:
        counted = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cache_read_tokens=usage.cached_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        price = model.calc_price(counted, provider, genai_request_timestamp=moment)
    except ValueError:  # The counts contradict each other.
        return None
    return float(price.total_price)

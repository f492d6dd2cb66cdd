import random
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices.data_snapshot import get_snapshot

from servedby.core.exchange import Usage
from servedby.upstream.prices import at_list_price


def test_every_listed_price_is_the_librarys_own():
    rng, now = random.Random(1), 1_790_000_000
    for provider in get_snapshot().providers:
        for model in provider.models * 2:
            tokens = round(10 ** rng.uniform(1, 6))
            parts = [rng.choice([None, rng.randint(0, tokens * 2 // 3)]) for _ in range(3)]
            counted = genai_prices.Usage(
                input_tokens=tokens,
                output_tokens=parts[0],
                cache_read_tokens=parts[1],
                cache_write_tokens=parts[2],
            )
            moment = datetime.fromtimestamp(now, UTC)
            try:
                price = model.calc_price(counted, provider, genai_request_timestamp=moment)
                expected = pytest.approx(float(price.total_price))
            except ValueError:
                expected = None

            assert at_list_price(provider, model, Usage(tokens, *parts), now) == expected, model.id

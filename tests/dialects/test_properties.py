"""What holds for any bytes at all. `make fuzz` searches further, with the same targets."""

from dataclasses import replace
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support import fuzzing, wire

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=150)


@st.composite
def damaged(draw, samples):
    data = bytearray(draw(st.sampled_from(samples)))
    for _ in range(draw(st.integers(0, 4))):
        at = draw(st.integers(0, len(data)))
        data[at : at + draw(st.integers(0, 30))] = draw(st.binary(max_size=6))
    return bytes(data)


@seeded
@given(
    damaged(fuzzing.RESPONSES),
    st.lists(st.floats(0, 1), max_size=12),
    st.sampled_from(fuzzing.URLS),
)
def test_any_chunking_gives_the_same_exchange(body, cuts, url):
    ends = [0, *sorted(round(cut * len(body)) for cut in cuts), len(body)]
    chunks = [body[start:end] for start, end in pairwise(ends)]

    whole, in_chunks = (
        wire.reading(response=each, url=url, uid="1", time=1.0, latency_s=1.0)
        for each in ([body], chunks)
    )

    assert replace(in_chunks.exchange, first_token_s=None) == replace(
        whole.exchange, first_token_s=None
    )
    assert in_chunks.reply.text == whole.reply.text


@pytest.mark.parametrize("target", fuzzing.TARGETS)
@seeded
@given(data=st.data())
def test_no_bytes_make_a_parser_raise(target, data):
    read, samples = fuzzing.TARGETS[target]

    read(data.draw(st.binary() | damaged(samples)))

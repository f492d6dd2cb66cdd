import gzip
import json
import random

import brotli
import pytest

from servedby.dialects.outline import outline_of

TRICKY = ['"model": "decoy"', "\\", '\\"', "}", "]{", ",:", "é\n", "x" * 5000, ""]


def anything(depth=0):
    match random.randrange(4 if depth < 4 else 2):
        case 0:
            return "".join(random.choices(TRICKY, k=2))
        case 1:
            return random.choice([None, 1.5, True])
        case 2:
            return [anything(depth + 1) for _ in range(random.randrange(4))]
    return {random.choice([*TRICKY, "model"]): anything(depth + 1) for _ in range(3)}


def test_it_agrees_with_a_parser_wherever_the_model_stands():
    for _ in range(300):
        wanted = {"model": "gpt-4o", "metadata": {"user_id": random.choice(TRICKY)}}
        fields = [*wanted.items(), *((name, anything()) for name in random.sample(TRICKY, 4))]
        random.shuffle(fields)
        body = json.dumps(dict(fields), indent=random.choice([None, 1])).encode()

        assert outline_of(body, "").fields == wanted
        assert outline_of(body[: random.randrange(len(body))], "").fields.items() <= wanted.items()


def test_it_reads_a_name_as_a_parser_would():
    assert outline_of(b'{"model": "a", "mod\\u0065l": "b"}', "").fields == {"model": "b"}


@pytest.mark.parametrize(("encoding", "pack"), [("gzip", gzip.compress), ("br", brotli.compress)])
def test_it_says_when_it_could_not_unpack_all(encoding, pack):
    body = pack(json.dumps({"user": "u", "input": "x" * 2**20, "model": "m"}).encode())

    whole, head = outline_of(body, encoding), outline_of(body, encoding, max_bytes=100)

    assert (whole.names_a_model, whole.is_cut) == (True, False)
    assert (head.fields, head.is_cut) == ({"user": "u"}, True)
    assert outline_of(body, "unheard-of").is_cut

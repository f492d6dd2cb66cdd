import pytest

from servedby.text.shapes import breaks_schema

TREE = {
    "$defs": {"size": {"enum": ["small", "large"]}},
    "type": "object",
    "properties": {
        "size": {"$ref": "#/$defs/size"},
        "count": {"type": ["integer", "null"]},
        "children": {"type": "array", "items": {"anyOf": [{"$ref": "#"}, {"type": "string"}]}},
    },
    "required": ["size"],
    "additionalProperties": False,
}


@pytest.mark.parametrize(
    ("value", "breaks"),
    [
        ({"size": "small", "count": 2.0, "children": ["leaf", {"size": "Large"}]}, False),
        ({"size": "small", "count": None}, False),
        ({"size": "huge"}, True),
        ({"size": "small", "count": True}, True),
        ({"size": "small", "colour": "red"}, True),
        ({"size": "small", "children": [{}]}, True),
        ([], True),
    ],
)
def test_a_value_is_held_to_types_fields_and_choices(value, breaks):
    assert breaks_schema(TREE, value) is breaks


def test_geminis_own_spelling_is_understood():
    schema = {"type": "ARRAY", "items": {"type": "STRING", "nullable": True}}

    assert [breaks_schema(schema, each) for each in (["a", None], [1])] == [False, True]


@pytest.mark.parametrize(
    "schema",
    [
        {"$ref": "elsewhere.json#/$defs/size"},
        {"pattern": "^(a+)+$"},
        {"$ref": "#"},
        {"allOf": [{"$ref": "#"}] * 9},
        {"type": {"a": []}, "enum": 7, "anyOf": "x", "$ref": [], "required": [[]]},
    ],
)
def test_a_schema_that_is_costly_remote_or_malformed_accuses_nobody(schema):
    assert not breaks_schema(schema, "a" * 200 + "!")

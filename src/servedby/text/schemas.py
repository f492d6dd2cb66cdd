"""JSON Schemas from users' files. Nothing that they refer to is ever fetched."""

from collections.abc import Iterator
from typing import Any


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    # Imported on first use: most commands meet no schema.
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}") from None
    resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
    for reference in _references(schema):
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise ValueError(f"the $ref {reference} must point inside the schema") from None
    return schema


def _references(node: object) -> Iterator[str]:
    if isinstance(node, dict) and isinstance(node.get("$ref"), str):
        yield node["$ref"]
    for child in (
        node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    ):
        yield from _references(child)


def violation(schema: dict[str, Any], value: Any) -> str | None:
    """How the value fails the schema, if it does."""
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    validator = validators.validator_for(schema, Draft202012Validator)(schema, registry=Registry())
    try:
        error = exceptions.best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError):
        return "the schema has a $ref that cannot be followed"
    return str(error.message)[:200] if error else None

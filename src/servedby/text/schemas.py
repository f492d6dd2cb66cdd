"""JSON Schemas from users' files. Nothing that they refer to is ever fetched."""

from typing import Any


def checked_schema(schema: dict[str, Any]) -> dict[str, Any]:
    # Imported on first use: most commands meet no schema.
    from jsonschema import Draft202012Validator, SchemaError, validators

    try:
        validators.validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"not a valid JSON Schema at {error.json_path}: {error.message}") from None
    if _refers_elsewhere(schema):
        raise ValueError("a $ref must point inside the schema, starting with #")
    return schema


def _refers_elsewhere(node: object) -> bool:
    if isinstance(node, dict):
        target = node.get("$ref")
        is_remote = isinstance(target, str) and not target.startswith("#")
        return is_remote or any(map(_refers_elsewhere, node.values()))
    return isinstance(node, list) and any(map(_refers_elsewhere, node))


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

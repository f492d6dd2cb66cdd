"""Holds an answer against a JSON Schema that came in traffic, and so cannot be trusted.

`schemas` is for the operator's own files. This follows only the keywords that every provider's
strict mode enforces. It runs no pattern, follows no reference out of the schema, and stops after a
fixed number of steps. Whatever it does not understand, or has no steps left for, passes.
"""

from dataclasses import dataclass
from typing import Any

_MAX_STEPS = 20_000
_MAX_DEPTH = 64
_MAX_NAME_CHARS = 200
_TYPES: dict[str, tuple[type, ...]] = {
    "object": (dict,),
    "array": (list,),
    "string": (str,),
    "number": (int, float),
    "integer": (int,),
    "boolean": (bool,),
    "null": (type(None),),
}


class _OutOfStepsError(Exception):
    pass


def breaks_schema(schema: dict[str, Any], value: Any) -> bool:
    try:
        return not _Walk(schema).fits(schema, value, 0)
    except _OutOfStepsError:
        return False


@dataclass(slots=True)
class _Walk:
    root: dict[str, Any]
    steps: int = 0

    def fits(self, schema: Any, value: Any, depth: int) -> bool:
        self._spend(1)
        if not isinstance(schema, dict) or depth > _MAX_DEPTH:
            return True
        if value is None and schema.get("nullable"):  # Gemini's schemas are OpenAPI's.
            return True
        if not (self._has_type(schema, value) and self._is_listed(schema, value)):
            return False
        depth += 1
        if "$ref" in schema and not self.fits(self._referred(schema["$ref"]), value, depth):
            return False
        for key, enough in (("anyOf", any), ("oneOf", any), ("allOf", all)):
            options = self._list(schema.get(key))
            if options and not enough(self.fits(each, value, depth) for each in options):
                return False
        if isinstance(value, list) and "items" in schema and "prefixItems" not in schema:
            return all(self.fits(schema["items"], each, depth) for each in value)
        return not isinstance(value, dict) or self._has_fields(schema, value, depth)

    def _has_fields(self, schema: dict[str, Any], value: dict[str, Any], depth: int) -> bool:
        required = self._list(schema.get("required"))
        if any(isinstance(name, str) and name not in value for name in required):
            return False
        fields = schema.get("properties")
        if not isinstance(fields, dict):
            return True
        is_closed = (
            schema.get("additionalProperties") is False and "patternProperties" not in schema
        )
        self._spend(len(value))
        return all(
            self.fits(fields[name], each, depth) if name in fields else not is_closed
            for name, each in value.items()
        )

    def _has_type(self, schema: dict[str, Any], value: Any) -> bool:
        stated = schema.get("type")
        kind = int if type(value) is float and value.is_integer() else type(value)
        names = self._list(stated) or [stated]
        return any(
            not isinstance(name, str) or kind in _TYPES.get(name[:8].lower(), (kind,))
            for name in names
        )

    def _is_listed(self, schema: dict[str, Any], value: Any) -> bool:
        """Only words are compared, and without case, which Anthropic does not promise to keep."""
        options = [schema["const"]] if "const" in schema else self._list(schema.get("enum"))
        if not options or not isinstance(value, str):
            return True
        word = value[:_MAX_NAME_CHARS].lower()
        return any(isinstance(o, str) and o[:_MAX_NAME_CHARS].lower() == word for o in options)

    def _referred(self, reference: Any) -> Any:
        if not isinstance(reference, str) or len(reference) > _MAX_NAME_CHARS:
            return None
        document, *path = reference.split("/")
        node: Any = self.root if document == "#" else None
        for name in self._list(path):
            node = node.get(name) if isinstance(node, dict) else None
        return node

    def _list(self, value: Any) -> list[Any]:
        if not isinstance(value, list):
            return []
        self._spend(len(value))
        return value

    def _spend(self, steps: int) -> None:
        self.steps += steps
        if self.steps > _MAX_STEPS:
            raise _OutOfStepsError

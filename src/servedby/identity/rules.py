"""An exchange's identity: the names, and what the request and the user make of them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache

from servedby.config.schema import Models
from servedby.core.words import Identity
from servedby.identity.compare import compare_names
from servedby.identity.lexicon import HIDDEN_MODELS
from servedby.identity.names import is_router, parse_name


@dataclass(frozen=True, slots=True)
class Names:
    requested: str | None
    served: str | None
    fallbacks: Sequence[str] = ()
    is_deployment: bool = False


def identify(names: Names, rules: Models) -> Identity:
    requested, served = names.requested, names.served
    if not served:
        return Identity.UNREPORTED
    if not requested:
        return Identity.OPAQUE
    aliased = [name for alias, each in rules.aliases.items() if alias == requested for name in each]
    if requested == served or is_one_of(served, aliased):
        return Identity.SAME
    allowed = [
        name for key, each in rules.allow.items() if is_one_of(requested, [key]) for name in each
    ]
    is_allowed = is_router(requested) or is_one_of(served, [*names.fallbacks, *allowed])
    hidden = [*HIDDEN_MODELS, *rules.hidden]
    if is_one_of(served, hidden) and not is_one_of(requested, hidden):
        return Identity.ALLOWED if is_allowed else Identity.REROUTED

    # Once the user has said what a name stands for, it is no longer opaque.
    identity = compare_names(aliased[0] if aliased else requested, served)
    if identity is Identity.SAME:
        return identity
    if is_allowed:
        return Identity.ALLOWED
    return Identity.OPAQUE if names.is_deployment and not aliased else identity


def is_one_of(name: str, patterns: Iterable[str]) -> bool:
    """A pattern is a model's name, in any spelling or snapshot, or has `*` for any text."""
    return any(
        fnmatchcase(name.lower(), pattern.lower().replace("[", "[[]"))
        if "*" in pattern
        else _is_same_model(pattern, name)
        for pattern in patterns
    )


@lru_cache(maxsize=4096)
def _is_same_model(pattern: str, name: str) -> bool:
    # A pattern `gpt-5-secret` must not match plain `gpt-5`, as the two names otherwise would.
    has_its_codenames = parse_name(pattern).codenames <= parse_name(name).codenames
    return has_its_codenames and compare_names(pattern, name) is Identity.SAME

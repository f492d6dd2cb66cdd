"""An exchange's identity: the names, and what the request makes of them."""

from servedby.core.words import Identity
from servedby.identity.compare import compare_names


def identify(requested: str | None, served: str | None) -> Identity:
    if not served:
        return Identity.UNREPORTED
    if not requested:
        return Identity.OPAQUE
    return compare_names(requested, served)

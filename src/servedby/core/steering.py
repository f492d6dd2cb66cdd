"""What the proxy must do to some requests, because the user configured a halt or a reroute."""

from dataclasses import dataclass

from servedby.core.exchange import Target


@dataclass(frozen=True, slots=True)
class Directive:
    target: Target
    conversation: str | None
    """None for all of them."""
    action: str
    """The name of an action in the config."""
    incident_id: int
    summary: str

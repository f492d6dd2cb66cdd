"""What a dialect is."""

import re
from abc import ABC, abstractmethod
from typing import ClassVar

from servedby.core.capture import Headers
from servedby.dialects.fields import Json
from servedby.dialects.reply import Reply
from servedby.dialects.request import Request


class Dialect(ABC):
    name: ClassVar[str]
    path: ClassVar[re.Pattern[str]]
    """Found in the URL path of this dialect's inference requests."""
    path_is_common: ClassVar[bool] = False
    """Web apps use such paths too, so a body must confirm it."""
    generates_text: ClassVar[bool] = True

    @abstractmethod
    def recognises(self, event: Json) -> bool:
        """Whether a response, or an event of one, has this dialect's shape."""

    @abstractmethod
    def read_request(self, body: Json, request: Request) -> None:
        """Fill in all but the model."""

    @abstractmethod
    def read_event(self, event: Json, reply: Reply) -> None:
        """Fold in one event of a stream, or a whole unstreamed response."""

    def conclude(self, body: Json, headers: Headers, events: list[Json], reply: Reply) -> None:  # noqa: B027
        """Amend the reply to a request on this dialect's path, whichever dialect answered."""

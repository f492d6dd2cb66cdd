"""Every dialect. The first to match a path or a shape wins."""

from servedby.dialects.anthropic import Anthropic
from servedby.dialects.base import Dialect, ProbeDialect
from servedby.dialects.openai_chat import OpenAIChat
from servedby.dialects.openai_responses import OpenAIResponses

DIALECTS: tuple[Dialect, ...] = (
    OpenAIChat(),
    OpenAIResponses(),
    Anthropic(),
)

PROBE_DIALECTS = {
    dialect.name: dialect for dialect in DIALECTS if isinstance(dialect, ProbeDialect)
}

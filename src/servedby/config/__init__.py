"""Settings, and the checked reading of files that users write."""

from servedby.config.loading import load_config
from servedby.config.schema import Config

__all__ = ["Config", "load_config"]

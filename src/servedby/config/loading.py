"""Finds the config file. None is needed."""

import os
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from servedby.config.documents import read_document
from servedby.config.schema import Config
from servedby.config.secrets import Secret
from servedby.core.datadir import DataDir
from servedby.core.errors import SetupError
from servedby.core.places import named_config

# So that a container needs no config file.
_ALSO_FROM_THE_ENVIRONMENT = ("proxy_login", "admin_token", "database", "via")


def config_path(given: Path | None, data_dir: DataDir) -> Path | None:
    if named := named_config(given):
        return named
    return data_dir.default_config if data_dir.default_config.is_file() else None


def load_config(given: Path | None, data_dir: DataDir) -> Config:
    path = config_path(given, data_dir)
    config = read_document(path, Config, if_empty={}) if path else Config()
    variables = {key: f"SERVEDBY_{key.upper()}" for key in _ALSO_FROM_THE_ENVIRONMENT}
    if switch := os.environ.get("SERVEDBY_PATCHES"):
        try:
            config = config.model_copy(
                update={"patches": TypeAdapter(bool).validate_python(switch)}
            )
        except ValidationError:
            raise SetupError("SERVEDBY_PATCHES: write true or false.") from None
    return config.model_copy(
        update={key: Secret(env=name) for key, name in variables.items() if os.environ.get(name)}
    )

"""A secret in the config: `{env: NAME}`, `{file: PATH}`, or the value itself."""

import os
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from servedby.config.documents import Section
from servedby.config.values import ExistingFile, VariableName
from servedby.core.errors import SetupError


class Secret(Section):
    env: VariableName | None = None
    file: ExistingFile | None = None
    value: str | None = Field(default=None, repr=False)

    @model_validator(mode="before")
    @classmethod
    def _from_text(cls, given: object) -> object:
        return {"value": given} if isinstance(given, str | int) else given

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if [self.env, self.file, self.value].count(None) != 2:
            raise ValueError("write {env: NAME} or {file: PATH}")
        return self

    def reveal(self, setting: str) -> str:
        """A file is read anew each time, so that it can be rotated."""
        text = read_secret(self.file) if self.file else os.environ.get(self.env or "", self.value)
        if not (text := (text or "").strip()) or not text.isprintable():
            # Some secrets are valid variable names, so only a name in the usual style is repeated.
            source = self.file or (self.env if self.env and self.env.isupper() else "its source")
            raise SetupError(f"{setting}: {source} does not hold a value on one line. Set it.")
        return text


def read_secret(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}.") from None

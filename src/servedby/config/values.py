"""The small value types of settings. Errors never quote the value: it may be a pasted key."""

import re
from pathlib import Path
from typing import Annotated, NamedTuple

from pydantic import AfterValidator, BeforeValidator, PlainValidator, ValidationInfo

from servedby.core.address_text import parse_address, parse_base_url, parse_watched_host
from servedby.core.places import expanded
from servedby.core.times import parse_duration_s
from servedby.core.urls import Address

_BUILT_IN_SUITES = ("smoke", "core", "full")


def _variable_name(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", value, re.ASCII):
        raise ValueError("give the name of an environment variable, not the key itself")
    return value


def _interval_s(value: object) -> float:
    seconds = parse_duration_s(str(value))
    if not seconds:
        raise ValueError("must be longer than zero")
    return seconds


def _folder(info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return folder


def suite_source(value: object, folder: Path = Path()) -> str | Path:
    if value in _BUILT_IN_SUITES:
        return str(value)
    if not (path := folder / expanded(Path(str(value)))).is_file():
        raise ValueError(f"there is no file {path}; name one, or {', '.join(_BUILT_IN_SUITES)}")
    return path


def _existing_file(path: Path, info: ValidationInfo) -> Path:
    path = (_folder(info) / expanded(path)).absolute()
    if not path.is_file():
        raise ValueError(f"there is no file {path}")
    return path


class ActivityRule(NamedTuple):
    """Probe after so many turns, or once in so many seconds while there are any. Or never."""

    seconds: float | None = None
    turns: int | None = None


def _activity(value: object) -> ActivityRule:
    text = str(value).strip().lower()
    if turns := re.fullmatch(r"turns: ?([1-9]\d{0,8})", text):
        return ActivityRule(turns=int(turns[1]))
    try:
        return ActivityRule() if text in ("off", "false") else ActivityRule(_interval_s(text))
    except ValueError:
        raise ValueError("write a time such as 30m, a count such as turns:8, or off") from None


def _existing_folder(path: Path, info: ValidationInfo) -> Path:
    if not (path := _folder(info) / expanded(path)).is_dir():
        raise ValueError(f"there is no folder {path}")
    return path


def one_or_more(value: object) -> object:
    return [value] if isinstance(value, str) else value


ModelPatterns = Annotated[tuple[str, ...], BeforeValidator(one_or_more)]
Activity = Annotated[ActivityRule, BeforeValidator(_activity)]
ListenAddress = Annotated[Address, BeforeValidator(parse_address)]
BaseUrl = Annotated[str, AfterValidator(parse_base_url)]
WatchedHost = Annotated[str, AfterValidator(parse_watched_host)]
VariableName = Annotated[str, AfterValidator(_variable_name)]
IntervalS = Annotated[float, BeforeValidator(_interval_s)]
ExistingFile = Annotated[Path, AfterValidator(_existing_file)]
SuiteSource = Annotated[
    str | Path, PlainValidator(lambda value, info: suite_source(value, _folder(info)))
]
ExistingFolder = Annotated[Path, AfterValidator(_existing_folder)]

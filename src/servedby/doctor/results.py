"""What one of the doctor's checks has found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class CheckResult:
    check: str
    state: Literal["pass", "fail", "skipped"]
    detail: str

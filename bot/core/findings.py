"""What a check of the setup reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True, slots=True)
class Finding:
    check: str
    status: Literal["ok", "warning", "failed"]
    message: str  # unless it is ok, the cause and the fix


@dataclass(frozen=True, slots=True)
class Examined:
    """A platform that accepted the bot's token."""

    account: str
    findings: Sequence[Finding]

"""What a tool is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar

from bot.core.events import ToolSummary
from bot.core.messages import Rights
from bot.core.models import ToolSpec
from bot.core.redaction import Redactor
from bot.core.runs import Run

Arguments = TypeVar("Arguments")


class ToolError(Exception):
    """A failure that the model is told of, so that it can try something else."""


@dataclass(frozen=True, slots=True)
class ToolContext:
    run: Run
    workspace: Path
    max_chars: int  # longer output is cut
    redact: Redactor  # for a tool that cuts its own output, which could split a secret


@dataclass(frozen=True)
class Tool(Generic[Arguments]):
    spec: ToolSpec
    arguments: type[Arguments]  # any type that msgspec can decode and check
    rights: Rights  # the least that a sender needs
    summary: Callable[[Arguments], ToolSummary]
    run: Callable[[Arguments, ToolContext], Awaitable[str]]
    independent: bool = False  # it changes nothing that another call of the same step could see


AnyTool = Tool[Any]

"""Describes a shell command for a tool bubble."""

import re

from bot.core.events import ToolSummary

# Anything less plain, such as an assignment or a substitution, could hold what should not be shown.
PROGRAM = re.compile(r"\s*(?:\w+=[\w./:-]*\s+)*+(?:[\w.~-]*/)*+([\w.+-]+)(?:[\s;|&]|$)")


def summarize_command(command: str) -> ToolSummary:
    program = PROGRAM.match(command)
    return ToolSummary("🛠️", "Exec", f"run {program[1] if program else 'a command'}", command)

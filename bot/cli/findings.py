"""Prints what checks found."""

import shutil
import sys
import textwrap
from collections.abc import Sequence

import click

from bot.cli.tables import printable
from bot.core.findings import Finding

COLOURS = {"ok": "green", "warning": "yellow", "failed": "red"}
STATUS_WIDTH, WIDEST_CHECK, NARROWEST_MESSAGE = 9, 24, 30


def print_findings(findings: Sequence[Finding]) -> None:
    """Only a terminal gets wrapped lines, so that a pipe can be searched."""
    width = min(max(len(finding.check) for finding in findings), WIDEST_CHECK) + 2
    margin = "\n" + " " * (STATUS_WIDTH + width)
    room = max(shutil.get_terminal_size().columns - len(margin), NARROWEST_MESSAGE)
    for finding in findings:
        check, lines = printable(finding.check), [printable(line).strip() for line in finding.message.splitlines()]
        if sys.stdout.isatty():
            wrapper = textwrap.TextWrapper(room, break_long_words=False, break_on_hyphens=False)
            lines = [""] * (len(check) > WIDEST_CHECK) + [row for line in lines for row in wrapper.wrap(line)]
        status = click.style(finding.status.ljust(STATUS_WIDTH), fg=COLOURS[finding.status])
        click.echo(f"{status}{check:<{width - 2}}  {margin.join(lines)}")


def has_failure(findings: Sequence[Finding]) -> bool:
    return any(finding.status == "failed" for finding in findings)

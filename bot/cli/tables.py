"""Prints rows as a table for people, or as JSON for scripts."""

import json
from collections.abc import Mapping, Sequence

import click


def print_rows(rows: Sequence[Mapping[str, object]], *, as_json: bool, when_empty: str) -> None:
    if as_json:
        click.echo(json.dumps(rows, indent=2))
        return
    if not rows:
        click.echo(when_empty)
        return
    lines = [[name.upper() for name in rows[0]], *([printable(value) for value in row.values()] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        click.echo("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def printable(value: object) -> str:
    """Strangers choose their own names, and an escape sequence in one must not reach the terminal."""
    return "".join(character if character.isprintable() else " " for character in str("" if value is None else value))

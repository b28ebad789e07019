"""Discord has no tables: a narrow one is aligned in a code block, and a wide one becomes a list for each row."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import zip_longest

WIDEST = 60  # columns; a code block wraps beyond about this
LONGEST_LABEL = 80
PIPE_OUTSIDE_CODE = re.compile(r"\\.|`[^`]*`|(\|)")
DECORATION = re.compile(r"`([^`]+)`|\*\*([^*]+)\*\*|\\([^\w\s]|_)")
LINE_BREAK = re.compile(r"<br ?/?>")


def cells(row: str) -> list[str]:
    """Unlike the Markdown parser, this keeps the cells that a row has beyond its header."""
    row = LINE_BREAK.sub(" ", row).strip()
    pipes = [found.start() for found in PIPE_OUTSIDE_CODE.finditer(row) if found[1]]
    found = [row[start + 1 : end] for start, end in zip([-1, *pipes], [*pipes, len(row)], strict=True)]
    inner = found[not found[0] : len(found) - (not found[-1])]
    return [cell.strip().replace("\\|", "|") for cell in inner]


def aligned(rows: list[list[str]], alignments: Sequence[str]) -> str | None:
    """None for a table that is too wide, or whose links a code block would disable."""
    if max(map(len, rows)) > WIDEST // 3 or any("://" in cell for row in rows for cell in row):
        return None
    plain = [[DECORATION.sub(lambda found: found[found.lastindex or 0], cell) for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip_longest(*plain, fillvalue="")]
    if sum(widths) + 2 * (len(widths) - 1) > WIDEST:
        return None
    plain.insert(1, ["-" * width for width in widths])
    to_right = {column for column, alignment in enumerate(alignments) if alignment == "Right"}

    def padded(column: int, cell: str) -> str:
        padding = " " * (widths[column] - _width(cell))
        return padding + cell if column in to_right else cell + padding

    return "\n".join("  ".join(padded(*cell) for cell in enumerate(row)).rstrip() for row in plain)


def as_lists(rows: list[list[str]]) -> str:
    """Markdown in which each cell follows its column's name."""
    header, body = rows[0], rows[1:]
    filled = {column for row in body for column, cell in enumerate(row) if cell}
    labels = {column: name for column, name in enumerate(header) if column in filled and len(name) <= LONGEST_LABEL}
    lines = [f"- {name}" for column, name in enumerate(header) if name and column not in labels]
    for row in body:
        named = [f"{labels[at]}: {cell}" if labels.get(at) else cell for at, cell in enumerate(row) if cell]
        lines += [f"  - {cell}" if at else f"- {cell}" for at, cell in enumerate(named)]
    return "\n".join(lines)


def _width(cell: str) -> int:
    if cell.isascii():
        return len(cell)
    return sum(1 + (unicodedata.east_asian_width(char) in "WF") for char in cell if not unicodedata.combining(char))

"""Lays out a table for a narrow screen that has no tables."""

import unicodedata
from collections.abc import Sequence

from adapters.telegram.styled import Styled

WIDEST_GRID = 44  # columns of monospace text; a wider grid wraps on a phone
LONGEST_LABEL = 60
DIVIDER = " | "

Row = list[Styled]


def write_table(out: Styled, rows: Sequence[Row], alignments: Sequence[str]) -> None:
    for row in rows:
        row += [Styled()] * (len(alignments) - len(row))
    texts = [[cell.text for cell in row] for row in rows]
    widths = [max(map(_width, column)) for column in zip(*texts, strict=True)]
    has_link = any(span.kind == "text_link" for row in rows for cell in row for span in cell.spans)
    if not has_link and sum(widths) + len(DIVIDER) * (len(widths) - 1) <= WIDEST_GRID:
        lines = [DIVIDER.join(map(_pad, row, widths, alignments)).rstrip() for row in texts]
        lines.insert(1, "-+-".join("-" * width for width in widths))
        out.write("\n".join(lines), "pre")
    else:
        _write_records(out, rows)


def _write_records(out: Styled, rows: Sequence[Row]) -> None:
    """One paragraph for each row, with each cell on a line after its column's name."""
    head, *body = rows
    labels = []
    for column, cell in enumerate(head):
        label = cell.text
        has_link = any(span.kind == "text_link" for span in cell.spans)
        # A name that would be lost or tiresome as a label is given once, at the top.
        if label and (has_link or len(label) > LONGEST_LABEL or not any(row[column].length for row in body)):
            label = f"({column + 1})"
            out.write(f"{label} ")
            out.append(cell)
            out.gap(1)
        labels.append(label)
    for row in body:
        out.gap(2)
        for column, (label, cell) in enumerate(zip(labels, row, strict=True)):
            if cell.length:
                out.write("• " if column else "")
                out.write(f"{label}: " if label else "", "" if column else "bold")
                out.append(cell)
                out.gap(1)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    visible = (char for char in text if unicodedata.category(char) not in ("Mn", "Me", "Cf"))
    return sum(2 if unicodedata.east_asian_width(char) in "WF" else 1 for char in visible)


def _pad(text: str, width: int, alignment: str) -> str:
    room = width - _width(text)
    left = {"Right": room, "Center": room // 2}.get(alignment, 0)
    return " " * left + text + " " * (room - left)

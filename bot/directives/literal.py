"""Finds the parts of a message in which nothing is a directive: code, quotes and links."""

import re
from collections import defaultdict, deque

_OPENING = re.compile(
    r"""(?P<rest>^[ \t]*>>>\s)
      | (?P<quote>^[ \t]*>.*)
      | ^[ \t]*+(?:(?:[-*+]|\d{1,9}[.)])[ \t]++)?(?P<fence>`{3,}+(?!.*`)|~{3,}+)
      | (?P<ticks>`+)
      | (?P<link>\[[^\[\]\n]*+\]\([^\s()\[]*+\))""",
    re.MULTILINE | re.VERBOSE,
)
_TICKS = re.compile(r"`+")
_FENCE_ALONE = re.compile(r"^[ \t]*+(`{3,}+|~{3,}+)[ \t\r]*+$", re.MULTILINE)


def literal_spans(text: str) -> list[tuple[int, int]]:
    """Their starts and ends, in order."""
    runs_ending: defaultdict[int, deque[int]] = defaultdict(deque)
    for run in _TICKS.finditer(text):
        runs_ending[len(run[0])].append(run.end())
    last_alone = {fence[1]: fence.start() for fence in _FENCE_ALONE.finditer(text)}
    spans, at = [], 0
    while opening := _OPENING.search(text, at):
        at = opening.end()
        if opening["rest"]:
            at = len(text)
        elif fence := opening["fence"]:
            at = _fence_end(text, at, fence, is_closed_properly=last_alone.get(fence, 0) > at)
        elif ticks := opening["ticks"]:
            closers = runs_ending[len(ticks)]
            while closers and closers[0] <= at:
                closers.popleft()
            if not closers:
                continue
            at = closers[0]
        spans.append((opening.start(), at))
    return spans


def _fence_end(text: str, at: int, fence: str, *, is_closed_properly: bool) -> int:
    """Markdown wants the closing fence on a line of its own, but people also put it right after their code."""
    marks = f"{fence[0]}{{{len(fence)},}}+"
    closing = re.compile(rf"^[ \t]*+{marks}[ \t\r]*+$" if is_closed_properly else marks, re.MULTILINE).search(text, at)
    return closing.end() if closing else len(text)

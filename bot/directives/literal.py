"""Finds the parts of a message in which nothing is a directive: code, quotes and links."""

import re
from collections import defaultdict, deque

_OPENING = re.compile(
    r"""(?P<rest>^[ \t]*>>>\s)
      | (?P<quote>^[ \t]*>.*)
      | ^[ \t]*(?P<fence>`{3,}+(?!.*`)|~{3,}+)
      | (?P<ticks>`+)
      | (?P<link>\[[^\[\]\n]*+\]\([^\s()\[]*+\))""",
    re.MULTILINE | re.VERBOSE,
)
_TICKS = re.compile(r"`+")


def literal_spans(text: str) -> list[tuple[int, int]]:
    """Their starts and ends, in order."""
    runs_ending: defaultdict[int, deque[int]] = defaultdict(deque)
    for run in _TICKS.finditer(text):
        runs_ending[len(run[0])].append(run.end())
    spans, at = [], 0
    while opening := _OPENING.search(text, at):
        at = opening.end()
        if opening["rest"]:
            at = len(text)
        elif fence := opening["fence"]:
            at = _fence_end(text, at, fence)
        elif ticks := opening["ticks"]:
            closers = runs_ending[len(ticks)]
            while closers and closers[0] <= at:
                closers.popleft()
            if not closers:
                continue
            at = closers[0]
        spans.append((opening.start(), at))
    return spans


def _fence_end(text: str, at: int, fence: str) -> int:
    """People close a fence at the end of its last line of code as often as on a line of its own."""
    mark = fence[0]
    closing = re.compile(rf"(?<!{mark}){mark}{{{len(fence)},}}+[ \t\r]*+$", re.MULTILINE).search(text, at)
    return closing.end() if closing else len(text)

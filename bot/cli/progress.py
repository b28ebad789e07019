"""Shows on a terminal how far a long command has got."""

import contextlib
import sys
from collections.abc import Callable, Iterator

import click

STEPS = 1000


@contextlib.contextmanager
def progress(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share that is done."""
    if not sys.stderr.isatty():
        yield lambda share: None
        return
    with click.progressbar(length=STEPS, label=label, file=sys.stderr) as bar:
        yield lambda share: bar.update(int(share * STEPS) - bar.pos)
        bar.update(STEPS - bar.pos)

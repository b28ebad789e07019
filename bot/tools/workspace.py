"""Keeps file tools inside an agent's workspace."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bot.tools.tool import ToolError


@contextmanager
def located(workspace: Path, path: str, verb: str) -> Iterator[Path]:
    """Gives the real location of `path`, and words the failures of whatever is then done to it."""
    try:
        yield resolve_inside(workspace, path)
    except OSError as error:
        raise ToolError(f"Cannot {verb} {path}: {error.strerror}.") from None


def resolve_inside(workspace: Path, path: str) -> Path:
    """The real location of `path`, which need not exist. It touches the disk, so call it off the event loop."""
    root = os.path.realpath(workspace)
    try:
        target = os.path.realpath(Path(root, path))
    except ValueError:
        raise ToolError("The path has characters that no file name can have.") from None
    # At a loop of links `realpath` gives up and leaves the later ones in place, so its result is checked again.
    if not Path(target).is_relative_to(root) or os.path.realpath(target) != target:
        raise ToolError(f"{path} is outside the workspace.")
    return Path(target)

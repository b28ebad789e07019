"""How to add an optional part to the installation that is running."""

import shlex
import shutil
import sys
from importlib.util import find_spec
from pathlib import Path


def install_command(extra: str) -> str:
    """Names the extra's own packages, so it works wherever Mullbot itself came from."""
    from importlib.metadata import requires

    declared = (line.partition(";") for line in requires("mullbot") or ())
    packages = [package.strip() for package, _, marker in declared if f"extra == '{extra}'" in marker.replace('"', "'")]
    with_pip = shlex.join([sys.executable, "-m", "pip", "install", *packages])
    if find_spec("pip"):
        return with_pip
    # Where there is no uv, deploy/run puts one beside the environment.
    if uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.prefix).parent / ".uv/bin"):
        return shlex.join([uv, "pip", "install", "--python", sys.executable, *packages])
    return f"{shlex.quote(sys.executable)} -m ensurepip && {with_pip}"

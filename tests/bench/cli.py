"""How long the command line takes to show help and to complete a word, against a bare import of click."""

import asyncio
import json
import os
import resource
import subprocess
import sys
from pathlib import Path

from bot.cli.main import SUBCOMMANDS

MULLBOT = str(Path(sys.executable).with_name("mullbot"))
TRIES = 7


def cpu_ms(*argv: str, **variables: str) -> float:
    def once() -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(argv, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return 1000 * (after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime)

    return min(once() for _ in range(TRIES))


async def measure() -> dict[str, float]:
    floor, overview = cpu_ms(sys.executable, "-c", "import click"), cpu_ms(MULLBOT, "--help")
    return {
        "import_click_cpu_ms": floor,
        "help_cpu_ms": overview,
        "help_over_import_click_ratio": overview / floor,
        "slowest_subcommand_help_cpu_ms": max(cpu_ms(MULLBOT, name, "--help") for name in SUBCOMMANDS),
        "completion_cpu_ms": cpu_ms(MULLBOT, _MULLBOT_COMPLETE="bash_complete", COMP_WORDS="mullbot ", COMP_CWORD="1"),
    }


if __name__ == "__main__":
    print(json.dumps({name: round(figure, 2) for name, figure in asyncio.run(measure()).items()}, indent=2))

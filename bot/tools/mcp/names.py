"""Names that every provider accepts: at most 64 of A-Z, a-z, 0-9, _ and -."""

import re
import zlib
from collections.abc import Callable, Iterable

LONGEST, LONGEST_PREFIX = 64, 30
_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


def prefixes(servers: Iterable[str]) -> dict[str, str]:
    """None holds or ends in an underscore that could join the two after it, so servers' tools cannot clash."""

    def prefix(server: str) -> str:
        safe = re.sub(r"_(?=_|$)", "-", _UNSAFE.sub("-", server).lower())
        return safe if safe[:1].isalpha() else f"mcp-{safe}"

    return _distinct(servers, prefix, LONGEST_PREFIX)


def safe_names(names: Iterable[str], start: str = "") -> dict[str, str]:
    """By each original name, one that begins with `start`."""
    safe = _distinct(names, lambda name: _UNSAFE.sub("-", name) or "-", LONGEST - len(start))
    return {name: start + own for name, own in safe.items()}


def _distinct(names: Iterable[str], cleaned: Callable[[str], str], longest: int) -> dict[str, str]:
    """A name that is fine as it is keeps its spelling, whatever the order of the others."""
    owners: dict[str, str] = {}
    for name in sorted(set(names), key=lambda name: (cleaned(name) != name, name)):
        safe, mark = cleaned(name), 0
        while len(safe) > longest or safe in owners:
            mark = zlib.crc32(name.encode(errors="replace"), mark + 1)
            safe = f"{safe[: longest - 9]}-{mark:08x}"
        owners[safe] = name
    return {name: safe for safe, name in owners.items()}

"""Paths of keys, and patterns over them."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any

KeyPath = tuple[str | int, ...]


def spelled(path: KeyPath) -> str:
    """As a person would write it: `channels.telegram.groups["-100"].allowFrom[0]`."""
    steps = (f".{key}" if re.fullmatch(r"[A-Za-z_$][\w$-]*", str(key)) else f"[{json.dumps(key)}]" for key in path)
    return "".join(steps).removeprefix(".")


@cache
def expanded(pattern: str) -> tuple[tuple[str, ...], ...]:
    choice = re.search(r"\{(.*?)\}", pattern)
    if not choice:
        return (tuple(pattern.split(".")) if pattern else (),)
    patterns = (pattern.replace(choice[0], option, 1) for option in choice[1].split(","))
    return tuple(steps for each in patterns for steps in expanded(each))


def fits(path: KeyPath, steps: tuple[str, ...]) -> bool:
    return len(path) == len(steps) and all(step in ("*", key) for key, step in zip(path, steps, strict=True))


def found(value: Any, steps: tuple[str, ...], path: KeyPath = ()) -> Iterator[tuple[KeyPath, Any]]:
    """Everything that `steps` lead to inside `value`."""
    if not steps:
        yield path, value
    elif isinstance(value, dict | list):
        for key, item in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if steps[0] in ("*", key):
                yield from found(item, steps[1:], (*path, key))

"""From the configuration file and `.env` to plain data."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyjson5

from bot.core.errors import SetupError

VARIABLE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)(?::-([^}]*))?\}")


@dataclass(frozen=True, slots=True)
class Unset:
    """Stands where a variable has no value. No key accepts it, so it is a fault only under a key that is used."""

    name: str


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise SetupError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    except UnicodeDecodeError:
        raise SetupError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_environment(*folders: Path) -> dict[str, str]:
    """The process's variables, then those of each folder's `.env`: the first that has a value wins."""
    env = dict(os.environ)
    for path in (folder / ".env" for folder in folders):
        if path.is_file():
            from io import StringIO

            from dotenv import dotenv_values

            values = dotenv_values(stream=StringIO(read_text(path)))
            env |= {name: value for name, value in values.items() if value and not env.get(name)}
    return env


def read_config(path: Path) -> dict[str, Any]:
    text = read_text(path)
    try:
        data = pyjson5.decode(text)
    except pyjson5.Json5DecoderException as error:
        if error.message.startswith("No JSON data"):
            return {}
        from bot.config.faults import syntax_fault

        raise SetupError(f"{path}, {syntax_fault(text, error.message)}") from None
    if not isinstance(data, dict):
        raise SetupError(f"{path} must hold one object. Put its keys between {{ and }}.")
    return data


def substituted(value: Any, env: Mapping[str, str]) -> Any:
    """A copy with variables filled in, and without the keys that are null."""
    if isinstance(value, str):
        return _filled(value, env) if "${" in value else value
    if isinstance(value, list):
        return [substituted(item, env) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("source") == "env" and isinstance(value.get("id"), str):
        return env.get(value["id"]) or Unset(value["id"])
    return {key: substituted(item, env) for key, item in value.items() if item is not None}


def _filled(text: str, env: Mapping[str, str]) -> str | Unset:
    for escaped, name, fallback in (match.groups() for match in VARIABLE.finditer(text)):
        if not escaped and fallback is None and not env.get(name):
            return Unset(name)
    return VARIABLE.sub(lambda match: match[0][1:] if match[1] else env.get(match[2]) or match[3], text)

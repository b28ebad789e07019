"""From the configuration file and `.env` to plain data."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from io import StringIO
from pathlib import Path
from typing import Any

from bot.core.errors import SetupError

VARIABLE = re.compile(r"\$(\$?)\{([A-Z_][A-Z0-9_]*)(?::-([^}]*))?\}")
BARE_VARIABLE = re.compile(r"\$([A-Z][A-Z0-9_]*)")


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


def read_dotenv(path: Path) -> dict[str, str]:
    if not os.path.isfile(path):  # noqa: PTH113 - Path.is_file raises in a folder that may not be read
        return {}
    from dotenv import dotenv_values

    return {name: value for name, value in dotenv_values(stream=StringIO(read_text(path))).items() if value}


def read_config(path: Path) -> dict[str, Any]:
    from bot.config.syntax import parse

    try:
        data = parse(read_text(path))
    except ValueError as error:
        raise SetupError(f"{path}, {error}") from None
    if not isinstance(data, dict):
        raise SetupError(f"{path} must hold one object. Put its keys between {{ and }}.")
    return data


def substituted(value: Any, env: Mapping[str, str]) -> Any:
    """A copy with variables filled in, and without the keys that are null."""
    if isinstance(value, str):
        return _filled(value, env) if "$" in value else value
    if isinstance(value, list):
        return [substituted(item, env) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("source") == "env" and isinstance(value.get("id"), str):
        return env.get(value["id"]) or Unset(value["id"])
    return {key: substituted(item, env) for key, item in value.items() if item is not None}


def _filled(text: str, env: Mapping[str, str]) -> str | Unset:
    if alone := BARE_VARIABLE.fullmatch(text):
        return env.get(alone[1]) or Unset(alone[1])
    for escaped, name, fallback in (match.groups() for match in VARIABLE.finditer(text)):
        if not escaped and fallback is None and not env.get(name):
            return Unset(name)
    return VARIABLE.sub(lambda match: match[0][1:] if match[1] else env.get(match[2]) or match[3], text)

"""The ways in which people write a sender's id, and the one form that the bot compares."""

import re
from functools import partial
from typing import Annotated, Any

from pydantic import BeforeValidator, WithJsonSchema

PLATFORMS = ("telegram", "discord")
PREFIXES = {"telegram": "telegram", "tg": "telegram", "discord": "discord"}
WRITTEN = re.compile(r"(?:(telegram|tg|discord): *)?(?:(?:user|role): *)?(?:([0-9]+|\*)|<@[!&]?([0-9]+)>)")
FIND_ID = "A person gets their id by sending /whoami to the bot, or in its pairing message."


def split_id(written: Any) -> tuple[str, str]:
    """The platform, empty if none is named, and the number or "*"."""
    match = WRITTEN.fullmatch(str(written).strip().lower())
    if not match:
        raise ValueError(f"is not a numeric id, and a name can change hands. {FIND_ID}")
    return PREFIXES.get(match[1], ""), match[2] or match[3]


def _bare(platform: str, written: Any) -> str:
    named, number = split_id(written)
    if named not in ("", platform):
        raise ValueError(f"is an id on {named}, in a list for {platform}. Move it to that channel's list.")
    return number


def _qualified(written: Any) -> str:
    platform, number = split_id(written)
    if number == "*":
        raise ValueError('cannot be "*". List each person, such as "telegram:42".')
    if not platform:
        raise ValueError('needs its channel in front. Write "telegram:ID" or "discord:ID".')
    return f"{platform}:{number}"


def _either(written: Any) -> str:
    platform, number = split_id(written)
    return _qualified(written) if platform else number


WRITTEN_ID = WithJsonSchema({"type": ["string", "integer"]})
TelegramId = Annotated[str, BeforeValidator(partial(_bare, "telegram")), WRITTEN_ID]
DiscordId = Annotated[str, BeforeValidator(partial(_bare, "discord")), WRITTEN_ID]
QualifiedId = Annotated[str, BeforeValidator(_qualified), WRITTEN_ID]
AnyId = Annotated[str, BeforeValidator(_either), WRITTEN_ID]

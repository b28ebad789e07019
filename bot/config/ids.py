"""The ways in which people write an id, and the one form that the bot compares."""

import re
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, Literal, get_args

from pydantic import BeforeValidator

Platform = Literal["telegram", "discord"]
PLATFORMS: tuple[Platform, ...] = get_args(Platform)
PREFIXES = {"telegram": "telegram", "tg": "telegram", "discord": "discord"}
SENDER = re.compile(r"(?:(telegram|tg|discord): *)?(?:(?:user|role): *)?(?:([1-9][0-9]*|\*)|<@[!&]?([1-9][0-9]*)>)")
NOT_A_SENDER = (
    "is not the numeric id of a person or a role. Names can change hands, so only ids count. "
    "/whoami and the pairing message show a person's; Discord's Developer Mode copies any."
)


def _split(written: Any) -> tuple[str, str]:
    """The platform, empty if none is named, and the number or "*"."""
    match = SENDER.fullmatch(str(written).strip().lower())
    if not match:
        raise ValueError(NOT_A_SENDER)
    return PREFIXES.get(match[1], ""), match[2] or match[3]


def bare_id(platform: str, written: Any) -> str:
    named, number = _split(written)
    if named not in ("", platform):
        raise ValueError(f"holds an id on {named}, in a list for {platform}. Move it to that channel's list.")
    return number


def _qualified(written: Any) -> str:
    platform, number = _split(written)
    if number == "*":
        raise ValueError('cannot be "*". List each person, such as "telegram:42".')
    if not platform:
        raise ValueError('needs its channel in front. Write "telegram:ID" or "discord:ID".')
    return f"{platform}:{number}"


def _either(written: Any) -> str:
    platform, number = _split(written)
    return f"{platform}:{number}" if platform else number


def _chat(pattern: str, fault: str, written: Any) -> str:
    prefixes = "(?:(?:telegram|tg|discord):)?(?:(?:user|group|guild|channel):)?"
    match = re.fullmatch(rf"{prefixes}({pattern}|\*)", str(written).strip().lower())
    if not match:
        raise ValueError(fault)
    return match[1]


def _reader(read: Callable[[Any], str]) -> BeforeValidator:
    return BeforeValidator(read, json_schema_input_type=str | int)


def _chat_reader(pattern: str, fault: str) -> BeforeValidator:
    return _reader(partial(_chat, pattern, fault))


TelegramId = Annotated[str, _reader(partial(bare_id, "telegram"))]
DiscordId = Annotated[str, _reader(partial(bare_id, "discord"))]
QualifiedId = Annotated[str, _reader(_qualified)]
AnyId = Annotated[str, _reader(_either)]
TelegramGroupId = Annotated[
    str, _chat_reader("-[0-9]+", "is not a group's id, which is a negative number. Send /whoami in the group.")
]
TopicId = Annotated[str, _chat_reader("[0-9]+", "is not a topic's number. It is in the topic's link.")]
DiscordRoomId = Annotated[
    str, _chat_reader("[0-9]+", "is not a numeric id. Switch on Discord's Developer Mode, then right-click to copy it.")
]
PeerId = Annotated[
    str, _chat_reader("-?[0-9]+(?::topic:[0-9]+)?", "is not the numeric id of a person or a chat. Send /whoami there.")
]

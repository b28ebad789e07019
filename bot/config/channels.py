"""`channels`: each platform's account, and who may reach the bot there. A set of ids may hold "*"."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, SecretStr

from bot.config.base import HttpAddress, Id, Section, SettingDefaults, Token, Word
from bot.config.ids import DiscordId, DiscordRoomId, TelegramGroupId, TelegramId, TopicId


class RoomRules(SettingDefaults):
    """What a group, a topic, a guild and a Discord channel have in common."""

    enabled: bool = True
    require_mention: bool | None = None
    system_prompt: str | None = None

    @property
    def listed_senders(self) -> frozenset[str] | None:
        return None

    @property
    def listed_roles(self) -> frozenset[str] | None:
        return None


class TelegramTopic(RoomRules):
    allow_from: frozenset[TelegramId] | None = None

    @property
    def listed_senders(self) -> frozenset[str] | None:
        return self.allow_from


class TelegramGroup(TelegramTopic):
    topics: dict[TopicId, TelegramTopic] = Field(default_factory=dict)


class DiscordChannel(RoomRules):
    users: frozenset[DiscordId] | None = None
    roles: frozenset[DiscordId] | None = None

    @property
    def listed_senders(self) -> frozenset[str] | None:
        return self.users

    @property
    def listed_roles(self) -> frozenset[str] | None:
        return self.roles


class DiscordGuild(DiscordChannel):
    channels: dict[DiscordRoomId, DiscordChannel] = Field(default_factory=dict)


class Streaming(Section):
    mode: Annotated[Literal["off", "partial"], Word] = "partial"


class ChannelConfig(Section):
    enabled: bool = True
    dm_policy: Annotated[Literal["pairing", "allowlist", "open", "disabled"], Word] = "pairing"
    group_policy: Annotated[Literal["allowlist", "open", "disabled"], Word] = "allowlist"
    allow_from: frozenset[Id] = frozenset()
    group_allow_from: frozenset[Id] | None = None
    rate_limit: bool = True
    history_limit: Annotated[int, Field(ge=0, le=500)] | None = None
    streaming: Streaming = Field(default_factory=Streaming)


def _webhook_secret(secret: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[A-Za-z0-9_-]{1,256}", secret.get_secret_value()):
        raise ValueError("must be 1 to 256 of A-Z, a-z, 0-9, _ and -. Remove it to have one derived from the token.")
    return secret


def _webhook_path(path: str) -> str:
    if not re.fullmatch(r"/[\w./~-]*", path, re.ASCII):
        raise ValueError('must be a plain path, such as "/telegram-webhook".')
    return path


class TelegramConfig(ChannelConfig):
    bot_token: Token
    allow_from: frozenset[TelegramId] = frozenset()
    group_allow_from: frozenset[TelegramId] | None = None
    api_root: HttpAddress = "https://api.telegram.org"
    groups: dict[TelegramGroupId, TelegramGroup] = Field(default_factory=dict)
    webhook_url: HttpAddress | None = None
    webhook_secret: Annotated[SecretStr, AfterValidator(_webhook_secret)] | None = None
    webhook_path: Annotated[str, AfterValidator(_webhook_path)] = "/telegram-webhook"
    webhook_host: str = "127.0.0.1"
    webhook_port: Annotated[int, Field(ge=1, le=65535)] = 8787


class DiscordConfig(ChannelConfig):
    token: Token
    allow_from: frozenset[DiscordId] = frozenset()
    group_allow_from: frozenset[DiscordId] | None = None
    api_root: HttpAddress = "https://discord.com/api/v10"
    guilds: dict[DiscordRoomId, DiscordGuild] = Field(default_factory=dict)
    shards: Annotated[int, Field(ge=1, le=1024)] | None = None  # None takes Discord's advice


class Channels(Section):
    """A channel that is switched off is None once the configuration is loaded."""

    telegram: TelegramConfig | None = None
    discord: DiscordConfig | None = None

    def named(self, platform: str) -> TelegramConfig | DiscordConfig | None:
        return self.telegram if platform == "telegram" else self.discord if platform == "discord" else None

"""`channels`: each platform's account, and who may reach the bot there. A set of ids may hold "*"."""

from typing import Annotated, Literal

from pydantic import Field, SecretStr

from bot.config.base import Id, Section, SettingDefaults, Word
from bot.config.ids import DiscordId, TelegramId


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
    topics: dict[Id, TelegramTopic] = Field(default_factory=dict)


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
    channels: dict[Id, DiscordChannel] = Field(default_factory=dict)


class Streaming(Section):
    mode: Annotated[Literal["off", "partial"], Word] = "partial"


class ChannelConfig(Section):
    enabled: bool = True
    dm_policy: Annotated[Literal["pairing", "allowlist", "open", "disabled"], Word] = "pairing"
    group_policy: Annotated[Literal["allowlist", "open", "disabled"], Word] = "allowlist"
    allow_from: frozenset[Id] = frozenset()
    group_allow_from: frozenset[Id] | None = None
    rate_limit: bool = True
    streaming: Streaming = Field(default_factory=Streaming)


class TelegramConfig(ChannelConfig):
    bot_token: SecretStr
    allow_from: frozenset[TelegramId] = frozenset()
    group_allow_from: frozenset[TelegramId] | None = None
    api_root: str = "https://api.telegram.org"
    groups: dict[Id, TelegramGroup] = Field(default_factory=dict)


class DiscordConfig(ChannelConfig):
    token: SecretStr
    allow_from: frozenset[DiscordId] = frozenset()
    group_allow_from: frozenset[DiscordId] | None = None
    api_root: str = "https://discord.com/api/v10"
    guilds: dict[Id, DiscordGuild] = Field(default_factory=dict)


class Channels(Section):
    """A channel that is switched off is None once the configuration is loaded."""

    telegram: TelegramConfig | None = None
    discord: DiscordConfig | None = None

    def named(self, platform: str) -> TelegramConfig | DiscordConfig | None:
        return self.telegram if platform == "telegram" else self.discord if platform == "discord" else None

"""The whole configuration file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from bot.config.agents import Agents, Binding, ToolPolicy
from bot.config.base import Id, Section, Word
from bot.config.channels import Channels
from bot.config.ids import AnyId, QualifiedId
from bot.config.models import Models


class StateConfig(Section):
    redis_url: SecretStr | None = None
    key_prefix: Annotated[str, Field(pattern=r"^[\w.:-]+$")] = "mullbot"


class GatewayToken(Section):
    token: SecretStr
    scopes: frozenset[Literal["operator.read", "operator.write", "operator.admin"]]


class GatewayAuth(Section):
    token: SecretStr | None = None
    tokens: tuple[GatewayToken, ...] = ()


class GatewayConfig(Section):
    port: Annotated[int, Field(ge=0, le=65535)] = 18789
    bind: str = "loopback"
    auth: GatewayAuth = Field(default_factory=GatewayAuth)


class Commands(Section):
    owner_allow_from: frozenset[QualifiedId] = frozenset()  # "telegram:42"
    allow_from: dict[Id, frozenset[AnyId]] = Field(default_factory=dict)  # by channel; "42", "telegram:42" or "*"


class SessionConfig(Section):
    group_scope: Annotated[Literal["per-sender", "per-group"], Word] = "per-sender"
    identity_links: dict[Id, frozenset[QualifiedId]] = Field(default_factory=dict)
    retention_days: PositiveFloat | None = None
    max_waiting: PositiveInt = 50
    max_transcript_bytes: PositiveInt = 4_000_000


class Plugins(Section):
    load: tuple[str, ...] = ()


class Config(Section):
    state: StateConfig = Field(default_factory=StateConfig)
    gateway: GatewayConfig = Field(default_factory=GatewayConfig)
    commands: Commands = Field(default_factory=Commands)
    session: SessionConfig = Field(default_factory=SessionConfig)
    channels: Channels = Field(default_factory=Channels)
    models: Models = Field(default_factory=Models)
    agents: Agents = Field(default_factory=Agents)
    bindings: tuple[Binding, ...] = ()
    tools: ToolPolicy = Field(default_factory=ToolPolicy)
    plugins: Plugins = Field(default_factory=Plugins)


@dataclass(frozen=True, slots=True)
class Setup:
    """A loaded configuration with its surroundings."""

    config: Config
    home: Path
    env: Mapping[str, str] = field(repr=False)  # the process's environment over that of .env
    secrets: frozenset[str] = field(repr=False)
    warnings: tuple[str, ...] = ()

"""`models`, and the per-model entries of `agents.defaults.models`."""

from typing import Annotated, Literal

from pydantic import Field, PositiveFloat, PositiveInt, SecretStr

from bot.config.base import FastMode, Section, Thinking, Word


class AgentRuntime(Section):
    id: Annotated[Literal["embedded", "claude-cli", "codex"], Word]


class ModelParams(Section):
    thinking: Thinking | None = None
    fast_mode: FastMode | None = None
    fast_auto_on_seconds: PositiveFloat = 60


class ModelEntry(Section):
    alias: str | None = None
    params: ModelParams = Field(default_factory=ModelParams)
    agent_runtime: AgentRuntime | None = None


class Compat(Section):
    supports_reasoning_effort: bool = True
    supported_reasoning_efforts: tuple[str, ...] | None = None
    thinking_format: str | None = None


class ProviderModel(Section):
    id: str
    name: str | None = None
    reasoning: bool | None = None
    context_window: PositiveInt | None = None
    max_tokens: PositiveInt | None = None
    compat: Compat = Field(default_factory=Compat)


class ProviderConfig(Section):
    base_url: str | None = None
    api_key: SecretStr | None = None
    api: str | None = None
    passthrough: bool = False
    models: tuple[ProviderModel, ...] = ()


class Models(Section):
    providers: dict[str, ProviderConfig] = Field(default_factory=dict)

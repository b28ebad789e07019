"""`agents` and `bindings`."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt

from bot.config.base import Id, Section, SettingDefaults, Word
from bot.config.models import AgentRuntime, ModelEntry


class ModelChoice(Section):
    primary: str | None = None
    fallbacks: tuple[str, ...] | None = None


class ToolPolicy(Section):
    allow: tuple[str, ...] | None = None
    deny: tuple[str, ...] = ()


class ActiveHours(Section):
    start: str
    end: str
    timezone: str | None = None


class Heartbeat(Section):
    every: str = "30m"
    target: str = "owner"
    to: Id | None = None
    prompt: str | None = None
    model: str | None = None
    active_hours: ActiveHours | None = None
    include_reasoning: bool = False
    ack_max_chars: int = 300


def _primary_alone(value: Any) -> Any:
    return {"primary": value} if isinstance(value, str) else value


class AgentOptions(SettingDefaults):
    """What `agents.defaults` sets for every agent, and an entry for itself."""

    model: Annotated[ModelChoice, BeforeValidator(_primary_alone)] = Field(default_factory=ModelChoice)
    agent_runtime: AgentRuntime | None = None
    workspace: Path | None = None
    system_prompt: str | None = None
    tool_progress_detail: Annotated[Literal["explain", "raw"], Word] | None = None
    heartbeat: Heartbeat | None = None


class AgentDefaults(AgentOptions):
    models: dict[str, ModelEntry] = Field(default_factory=dict)
    max_concurrent: PositiveInt = 512
    max_tool_steps: PositiveInt = 50
    timeout_seconds: PositiveFloat = 1800


class AgentEntry(AgentOptions):
    name: str | None = None
    default: bool = False
    tools: ToolPolicy = Field(default_factory=ToolPolicy)


class Agents(Section):
    """The loader folds `list` into `entries`, adds "main" when there is none, and gives each entry its workspace."""

    defaults: AgentDefaults = Field(default_factory=AgentDefaults)
    entries: dict[Id, AgentEntry] = Field(default_factory=dict)

    @property
    def default_id(self) -> str:
        marked = (agent for agent, entry in self.entries.items() if entry.default)
        return next(marked, "main" if "main" in self.entries else next(iter(self.entries)))


class Peer(Section):
    kind: Annotated[Literal["direct", "dm", "group", "channel"], Word]
    id: Id


class BindingMatch(Section):
    channel: Id
    peer: Peer | None = None
    guild_id: Id | None = None
    roles: frozenset[Id] | None = None


class Binding(Section):
    agent_id: Id
    match: BindingMatch

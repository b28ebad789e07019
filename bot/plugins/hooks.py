"""The hooks that a plugin may implement. A function with a hook's name needs no decorator."""

from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import pluggy

from bot.core.thinking import ThinkingProfile
from bot.providers.traits import ModelFacts, Provider

if TYPE_CHECKING:
    from bot.plugins.commands import Command
    from bot.plugins.contexts import AfterRun, BeforeRun
    from bot.plugins.tools import Tool

PROJECT = "mullbot"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def register_tools(config: Mapping[str, Any]) -> "Iterable[Tool | Callable[..., object]] | None":
    """The tools that this plugin adds."""


@hookspec
def register_commands(config: Mapping[str, Any]) -> "Iterable[Command] | None":
    """The chat commands that this plugin adds."""


@hookspec
def before_run(ctx: "BeforeRun") -> None:
    """A step before the model is asked. It may be async."""


@hookspec
def after_run(ctx: "AfterRun") -> None:
    """A step once there is an answer or a failure. It may be async."""


@hookspec
def register_providers(config: Mapping[str, Any]) -> Iterable[Provider] | None:
    """The providers that this plugin adds. Its profile hooks are then asked about these alone."""


@hookspec
def resolve_thinking_profile(ctx: ModelFacts) -> ThinkingProfile | Mapping[str, Any] | None:
    """A model's levels and default. None passes."""


@hookspec
def supports_xhigh_thinking(ctx: ModelFacts) -> bool | None:
    """An older hook: whether the model offers xhigh."""


@hookspec
def is_binary_thinking(ctx: ModelFacts) -> bool | None:
    """An older hook: whether the model offers only off and on."""


@hookspec
def resolve_default_thinking_level(ctx: ModelFacts) -> str | None:
    """An older hook: the model's default level."""

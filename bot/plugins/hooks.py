"""The hooks that a plugin may implement. A function with a hook's name needs no decorator."""

from collections.abc import Iterable

import pluggy

from bot.core.thinking import ThinkingProfile
from bot.providers.traits import ModelFacts, Provider

PROJECT = "mullbot"
hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)


@hookspec
def register_providers() -> Iterable[Provider] | None:
    """The providers that this plugin adds. Its profile hooks are then asked about these alone."""


@hookspec
def resolve_thinking_profile(ctx: ModelFacts) -> ThinkingProfile | None:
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

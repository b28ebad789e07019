"""What a plugin may import. This folder is installed as `mullbot`, beside `bot`, so it holds only re-exports."""

from bot.core.thinking import ThinkingLevel, ThinkingProfile, normalize_thinking_level
from bot.plugins.hooks import hookimpl
from bot.providers.policy import resolve_thinking_policy
from bot.providers.profiles.claude import resolve_claude_thinking_profile
from bot.providers.traits import FastMode, ModelFacts, Provider, Traits

__all__ = [
    "FastMode",
    "ModelFacts",
    "Provider",
    "ThinkingLevel",
    "ThinkingProfile",
    "Traits",
    "hookimpl",
    "normalize_thinking_level",
    "resolve_claude_thinking_profile",
    "resolve_thinking_policy",
]

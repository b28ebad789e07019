"""Makes a thinking profile of what a plugin's hooks answer."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from bot.core.thinking import RANKS, ThinkingLevel, ThinkingProfile, normalize_thinking_level
from bot.providers.traits import BASE, ON_OR_OFF, offer


def _level_id(text: str) -> str:
    level = normalize_thinking_level(text)
    if level is None:
        raise ValueError(f'"{text}" is no thinking level; the levels are {", ".join(RANKS)}')
    return level


def _level(given: ThinkingLevel | str | Mapping[str, Any]) -> ThinkingLevel:
    if isinstance(given, Mapping):
        return ThinkingLevel(given["id"], given.get("label"))
    return ThinkingLevel(given) if isinstance(given, str) else given


def _checked(profile: ThinkingProfile | Mapping[str, Any]) -> ThinkingProfile:
    if isinstance(profile, Mapping):
        default = profile.get("default") or profile.get("defaultLevel") or profile.get("default_level")
        profile = ThinkingProfile(tuple(profile.get("levels", ())), default)
    if not isinstance(profile, ThinkingProfile) or not profile.levels:
        raise TypeError("resolve_thinking_profile must return None or a ThinkingProfile with at least one level")
    labels = {_level_id(level.id): level.label for level in map(_level, profile.levels)}
    levels = tuple(ThinkingLevel(level, labels[level]) for level in RANKS if level in labels)
    return replace(profile, levels=levels, default=profile.default and _level_id(profile.default))


def profile_from_hooks(ask: Callable[[str], Any], usual: ThinkingProfile) -> ThinkingProfile | None:
    """`ask` calls one of the plugin's hooks by name. `usual` is the profile that the model has without the plugin."""
    if (profile := ask("resolve_thinking_profile")) is not None:
        return _checked(profile)
    binary, xhigh = ask("is_binary_thinking"), ask("supports_xhigh_thinking")
    default = ask("resolve_default_thinking_level")
    if not (binary or xhigh or default):
        return None
    profile = ON_OR_OFF if binary else offer(BASE) if usual.ids == ("off",) else usual
    levels = (*profile.levels, ThinkingLevel("xhigh")) if xhigh and not binary else profile.levels
    return _checked(replace(profile, levels=levels, default=default or profile.default))

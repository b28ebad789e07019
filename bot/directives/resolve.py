"""Works out the value in force of each setting, and where it comes from."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from bot.config.base import SettingDefaults
from bot.config.models import ModelParams
from bot.config.schema import Config
from bot.core.models import Catalog, Model
from bot.directives.table import CLEAR, FAST, MODEL, THINKING, Directive


@dataclass(frozen=True, slots=True)
class Resolved:
    value: str
    source: str
    asked: str  # differs from `value` when the model does not offer the level, or the model is gone


@dataclass(frozen=True, slots=True)
class Settings:
    """Also the parser's Vocabulary."""

    config: Config
    catalog: Catalog
    agent: str
    room_defaults: Sequence[SettingDefaults]  # narrowest first
    overrides: Mapping[str, str]
    inline: Mapping[str, str] = field(default_factory=dict)

    def with_overrides(self, changes: Mapping[str, str]) -> "Settings":
        merged = {**self.overrides, **changes}
        return replace(self, overrides={setting: value for setting, value in merged.items() if value != CLEAR})

    def with_inline(self, inline: Mapping[str, str]) -> "Settings":
        return replace(self, inline=inline)

    @property
    def model(self) -> Model:
        chosen = next(self._chosen(MODEL), None)
        # An inline model has been checked, or is a heartbeat's own, which `/model` need not offer.
        find = self.catalog.find if MODEL.setting in self.inline else self._offered_model
        return (chosen and find(chosen[0])) or self.catalog.primary(self.agent)

    def get(self, directive: Directive) -> Resolved:
        if directive is MODEL:
            ref = self.model.ref
            asked, source = next(self._chosen(MODEL), (ref, "the agent's default"))
            return Resolved(ref, source, asked)
        found = next(((value, source) for value, source in self._ranked(directive) if value), None)
        if directive is THINKING:
            level = self.model.profile.remap(found[0] if found else None)
            asked, source = found or (level, "the model's default")
            return Resolved(level, source, asked)
        value, source = found or (directive.fallback, "the default")
        return Resolved(value, source, value)

    def is_set(self, directive: Directive) -> bool:
        return any(value for value, _ in self._ranked(directive))

    def options(self, directive: Directive) -> list[tuple[str, str]]:
        """Each value that can be set now, with its label."""
        if directive is MODEL:
            return [(model.ref, model.alias or model.ref) for model in self.catalog.choices(self.agent)]
        values = self.model.profile.ids if directive is THINKING else directive.values
        return [(value, self.label(directive, value)) for value in values]

    def label(self, directive: Directive, value: str) -> str:
        return self.model.profile.label(value) if directive is THINKING else value

    def model_named(self, word: str) -> str | None:
        model = self._offered_model(word)
        return model.ref if model else None

    def has_level_on(self, inline_model: str | None) -> bool:
        model = self.with_inline({MODEL.setting: inline_model}).model if inline_model else self.model
        return any(level.label == "on" for level in model.profile.levels)

    def _offered_model(self, name: str) -> Model | None:
        found = self.catalog.find(name)
        return found and next((model for model in self.catalog.choices(self.agent) if model.ref == found.ref), None)

    def _chosen(self, directive: Directive) -> Iterator[tuple[str, str]]:
        inline = self.inline.get(directive.setting)
        if inline == CLEAR:
            return
        if inline:
            yield inline, "this message"
        if stored := self.overrides.get(directive.setting):
            yield stored, "this session"

    def _ranked(self, directive: Directive) -> Iterator[tuple[str | None, str]]:
        yield from self._chosen(directive)
        key, agents = directive.default_key, self.config.agents
        for room in self.room_defaults:
            yield getattr(room, key), "the group's default"
        yield getattr(agents.entries[self.agent], key), "the agent's default"
        if directive is THINKING and (params := self._model_params()):
            yield params.thinking, "the model's configuration"
        yield getattr(agents.defaults, key), "the configured default"
        if directive is FAST and (params := self._model_params()):
            yield params.fast_mode, "the model's configuration"

    def _model_params(self) -> ModelParams | None:
        entry = self.config.agents.defaults.models.get(self.model.ref)
        return entry.params if entry else None

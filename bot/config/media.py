"""`tools.media`: the models that transcribe voice notes."""

from pydantic import Field, PositiveFloat

from bot.config.base import HttpAddress, Section


class MediaModel(Section):
    provider: str | None = None
    model: str | None = None
    capabilities: tuple[str, ...] = ("audio",)
    base_url: HttpAddress | None = None
    language: str | None = None
    timeout_seconds: PositiveFloat = 60


class Audio(Section):
    enabled: bool = True
    language: str | None = None


class Media(Section):
    models: tuple[MediaModel, ...] = ()
    audio: Audio = Field(default_factory=Audio)

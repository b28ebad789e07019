"""Models on an Ollama server, which is asked at start whether they think."""

import re

from bot.providers.traits import OLLAMA, Json, ModelFacts, Traits, offer

# Stands in for the server's word when it cannot be reached.
KNOWN_THINKERS = re.compile(r"gpt-oss|deepseek-(?:r1|v3\.[1-9]|v[4-9])|qwen3(?!-coder)|magistral|think")
WINDOW = 32_768  # the server sets memory aside for the whole window, so the model's own can be far too large


def _thinking(level: str) -> Json:
    return {"think": {"off": False, "minimal": "low", "low": "low", "medium": "medium"}.get(level, "high")}


def traits(facts: ModelFacts) -> Traits | None:
    if facts.api != OLLAMA:
        return None
    name = facts.model_id.lower()
    if not (KNOWN_THINKERS.search(name) if facts.reasoning is None else facts.reasoning):
        return Traits(context_window=WINDOW)
    profile = offer(("off", "low", "medium", "high", "max"), "off", thinks_when_off="gpt-oss" in name)
    return Traits(profile, _thinking, WINDOW)

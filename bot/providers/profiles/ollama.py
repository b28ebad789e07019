"""Models on an Ollama server, which is asked at start whether they think."""

import re
from functools import partial

from bot.providers.profiles.claude import BUDGETS, budget_thinking
from bot.providers.profiles.custom import effort_fields, nearest_effort, switch
from bot.providers.traits import MESSAGES, OLLAMA, Json, ModelFacts, Traits, no_fields, offer

# Stands in for the server's word when it cannot be reached.
KNOWN_THINKERS = re.compile(r"gpt-oss|deepseek-(?:r1|v3\.[1-9]|v[4-9])|qwen3(?!-coder)|magistral|think")
WINDOW = 32_768  # the server sets memory aside for the whole window, so the model's own can be far too large


def _thinking(level: str, api: str) -> Json:
    if api == MESSAGES:
        return budget_thinking(level) or switch(False)
    effort = nearest_effort(level, ("none", "low", "medium", "high"))
    return {"think": level != "off" and effort} if api == OLLAMA else effort_fields(effort, api)


def traits(facts: ModelFacts) -> Traits:
    name = facts.model_id.lower()
    if not (KNOWN_THINKERS.search(name) if facts.reasoning is None else facts.reasoning):
        # Should the guess be wrong, `think: false` still holds.
        return Traits(
            thinking=partial(_thinking, api=OLLAMA) if facts.api == OLLAMA else no_fields, context_window=WINDOW
        )
    profile = offer(("off", "low", "medium", "high", "max"), "off", thinks_when_off="gpt-oss" in name)
    return Traits(profile, partial(_thinking, api=facts.api), WINDOW, budgets=BUDGETS if facts.api == MESSAGES else {})

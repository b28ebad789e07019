"""MiniMax, over its Anthropic-compatible API."""

import re

from bot.core.language import Phrase
from bot.providers.profiles.claude import BUDGETS, budget_thinking
from bot.providers.traits import BASE, MESSAGES, FastMode, ModelFacts, Traits, offer

TWINS = ("MiniMax-M2.7", "MiniMax-M2.7-highspeed")
HIGHSPEED = FastMode({"model": TWINS[1]}, note=Phrase("The high-speed model costs twice as much."))


def traits(facts: ModelFacts) -> Traits | None:
    if facts.api != MESSAGES:
        return None
    name = facts.model_id.lower()
    if not re.search(r"m[12](?!\d)", name):
        return Traits(
            offer(("off", "adaptive"), "adaptive"),
            lambda level: {} if level == "off" else {"thinking": {"type": "adaptive"}},
            1_000_000,
            128_000,
        )
    return Traits(
        offer(BASE, "off", thinks_when_off=True),
        lambda level: budget_thinking(level) or {"thinking": {"type": "disabled"}},
        204_800,
        128_000,
        BUDGETS,
        fast=HIGHSPEED if name == TWINS[0].lower() else None,
        caches=True,
        twins=TWINS if name in map(str.lower, TWINS) else (),
    )

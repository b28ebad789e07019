"""The built-in model that needs no key."""

from bot.providers.traits import BASE, ModelFacts, Traits, offer


def traits(facts: ModelFacts) -> Traits:
    return Traits(offer(BASE, "medium"), vision=True)

"""Makes the request carry the levels of a plugin's profile, so that a level which is confirmed is also sent."""

from dataclasses import replace

from bot.core.thinking import RANKS, ThinkingProfile
from bot.providers.profiles import claude
from bot.providers.traits import BEDROCK, MESSAGES, Json, ModelFacts, Traits


def sending(profile: ThinkingProfile, traits: Traits, facts: ModelFacts, *, is_known: bool) -> Traits:
    """`traits` are the model's without the plugin. `is_known` says that they come from a vendor's profile."""
    if facts.api in (MESSAGES, BEDROCK):
        if profile.claude_id and (own := claude.traits(replace(facts, model_id=profile.claude_id))):
            limit = traits.output_limit or own.output_limit
            traits = replace(
                traits, profile=own.profile, thinking=own.thinking, budgets=own.budgets, output_limit=limit
            )
        elif traits.budgets and not is_known:
            fields = claude.budget_or_adaptive(profile.ids)
            traits = replace(
                traits, thinking=fields, budgets=traits.budgets if fields is claude.budget_thinking else {}
            )
    usual = traits.thinking
    added = [level for level in ("xhigh", "max") if level in profile.ids and level not in traits.profile.ids]

    def thinking(level: str) -> Json:
        effort = added[-1] if level == "ultra" and added else level
        return _raised(usual(level), effort) if effort in added else usual(level)

    return replace(traits, thinking=thinking)


def _raised(fields: Json, effort: str) -> Json:
    raised = dict(fields)
    for name, value in fields.items():
        if isinstance(value, dict):
            raised[name] = _raised(value, effort)
        elif name in ("effort", "reasoning_effort") and RANKS.get(value, 0) < RANKS[effort]:
            raised[name] = effort
    return raised

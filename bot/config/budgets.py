"""`budgets`: what may be spent in a UTC day. null lifts a limit."""

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from bot.config.base import Section


class Budget(Section):
    tokens_per_day: NonNegativeInt | None = None
    dollars_per_day: NonNegativeFloat | None = None


class OwnBudget(Budget):
    tokens_per_day: NonNegativeInt | None = 2_000_000


class SharedBudget(Budget):
    tokens_per_day: NonNegativeInt | None = 20_000_000


class Budgets(Section):
    member: OwnBudget = Field(default_factory=OwnBudget)
    all_members: SharedBudget = Field(default_factory=SharedBudget)
    heartbeat: OwnBudget = Field(default_factory=OwnBudget)
    admin: Budget = Field(default_factory=Budget)

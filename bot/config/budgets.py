"""`budgets`: what may be spent in a UTC day."""

from typing import Final, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt

from bot.config.base import Section

UNLIMITED: Final = "unlimited"
Tokens = NonNegativeInt | Literal["unlimited"]


class Budget(Section):
    tokens_per_day: Tokens = UNLIMITED
    dollars_per_day: NonNegativeFloat | Literal["unlimited"] = UNLIMITED


class OwnBudget(Budget):
    tokens_per_day: Tokens = 2_000_000


class SharedBudget(Budget):
    tokens_per_day: Tokens = 20_000_000


class Budgets(Section):
    member: OwnBudget = Field(default_factory=OwnBudget)
    all_members: SharedBudget = Field(default_factory=SharedBudget)
    heartbeat: OwnBudget = Field(default_factory=OwnBudget)
    admin: Budget = Field(default_factory=Budget)

"""How much of a day's budgets a sender has left. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from bot.config.budgets import UNLIMITED, Budget, Budgets
from bot.core.events import Usage
from bot.core.messages import Rights, Scheduled
from bot.core.store import Spending

NEAR = 0.8
WARNED, REFUSED = "warned", "refused"
RENEWAL = "It renews at 00:00 UTC"


@dataclass(frozen=True, slots=True)
class Allowance:
    name: str  # "Your daily budget"
    key: str  # where it is configured
    used: float
    limit: float
    in_dollars: bool

    def amount(self, value: float) -> str:
        return f"${value:,.2f}" if self.in_dollars else f"{value:,.0f} tokens"

    @property
    def refusal(self) -> str:
        return f"{self.name} of {self.amount(self.limit)} is used up. {RENEWAL}, and an admin can raise {self.key}."

    @property
    def warning(self) -> str:
        return f"{self.name} is nearly used up: {self.remainder} left. {RENEWAL}."

    @property
    def remainder(self) -> str:
        return f"{self.amount(max(0, self.limit - self.used))} of {self.amount(self.limit)}"


def allowances(
    budgets: Budgets, rights: Rights, scheduled: Scheduled | None, spending: Spending, unsaved: Usage
) -> list[Allowance]:
    tokens, dollars = unsaved.input + unsaved.output, unsaved.dollars
    tallies, members = spending.by_level.values(), spending.all_members
    own = (tokens + sum(at.tokens for at in tallies), dollars + sum(at.microdollars for at in tallies) / 1e6)
    if scheduled and scheduled.kind == "heartbeat":
        return list(_limits("The heartbeat's daily budget", "budgets.heartbeat", budgets.heartbeat, *own))
    if rights is Rights.ADMIN:
        return list(_limits("Your daily budget", "budgets.admin", budgets.admin, *own))
    shared = (tokens + members.tokens, dollars + members.microdollars / 1e6)
    return [
        *_limits("Your daily budget", "budgets.member", budgets.member, *own),
        *_limits("The daily budget that all members share", "budgets.allMembers", budgets.all_members, *shared),
    ]


def reached(found: list[Allowance], share: float = 1.0) -> Allowance | None:
    return next((allowance for allowance in found if allowance.used >= allowance.limit * share), None)


def _limits(name: str, key: str, budget: Budget, tokens: int, dollars: float) -> Iterator[Allowance]:
    if budget.tokens_per_day != UNLIMITED:
        yield Allowance(name, f"{key}.tokensPerDay", tokens, budget.tokens_per_day, in_dollars=False)
    if budget.dollars_per_day != UNLIMITED:
        yield Allowance(name, f"{key}.dollarsPerDay", dollars, budget.dollars_per_day, in_dollars=True)

"""What `mullbot heartbeat` and `mullbot cron` share."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import click

from bot.cli.shared import run_async, say

if TYPE_CHECKING:
    from bot.config.schema import Setup
    from bot.schedule.scheduler import Scheduler

Result = TypeVar("Result")


def with_scheduler(setup: "Setup", work: Callable[["Scheduler"], Awaitable[Result]]) -> tuple[Result, bool]:
    """Serves no channel, so what `work` queues is left to `mullbot run`. Also says whether one is running."""
    from bot.app import open_bot
    from bot.directives.decide import Refusal
    from bot.schedule.jobs import UNATTENDED

    async def attempt() -> tuple[Result, bool]:
        async with open_bot(setup, lambda note: None) as bot:
            return await work(bot.scheduler), await bot.scheduler.jobs.is_attended()

    try:
        result, is_attended = run_async(attempt())
    except Refusal as refusal:
        raise click.ClickException(str(refusal)) from None
    if not is_attended:
        say(UNATTENDED)
    return result, is_attended

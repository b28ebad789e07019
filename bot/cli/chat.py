"""`mullbot chat`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

import click

from bot.cli.shared import config_option, load, run_until_signalled, say

if TYPE_CHECKING:
    from bot.config.schema import Setup

DEFAULT_SESSION = "main"


async def chat(setup: "Setup", session: str, agent: str) -> None:
    from bot.app import open_bot

    async with open_bot(setup, say) as bot:
        await bot.chat(session, agent)


@click.command("chat")
@config_option
@click.option("--session", default=DEFAULT_SESSION, show_default=True, help="Each name has its own conversation.")
@click.option("--agent", help="The agent to talk to. Default: the default agent.")
def command(config: Path | None, session: str, agent: str | None) -> None:
    """Talk to the bot in this terminal, as an admin. From a pipe, each line is one message."""
    if not re.fullmatch(r"[\w.-]{1,64}", session):
        raise click.BadParameter("use up to 64 letters, digits, dots and hyphens.", param_hint="--session")
    setup = load(config)
    agents = setup.config.agents
    agent = (agent or agents.default_id).lower()
    if agent not in agents.entries:
        raise click.BadParameter(f"the configured agents are {', '.join(agents.entries)}.", param_hint="--agent")
    run_until_signalled(chat(setup, session, agent))

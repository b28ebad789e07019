"""`mullbot run`."""

import sys
from pathlib import Path

import click

from bot.cli.chat import DEFAULT_SESSION, chat
from bot.cli.shared import config_option, load, run_until_signalled, say
from bot.core.errors import SetupError

HOW_TO_ADD_A_CHANNEL = (
    "No channel is configured. To add one, put TELEGRAM_BOT_TOKEN=... (from Telegram's @BotFather) or "
    "DISCORD_BOT_TOKEN=... (from Discord's developer portal) in a .env file in this folder, and start again."
)


@click.command("run")
@config_option
def command(config: Path | None) -> None:
    """Run the bot on every configured channel. With none, chat in this terminal."""
    setup = load(config, "INFO")
    channels = setup.config.channels
    if not channels.telegram and not channels.discord:
        if not sys.stdin.isatty():
            raise SetupError(f"{HOW_TO_ADD_A_CHANNEL} Without one, `mullbot chat` reads messages from a pipe.")
        say(HOW_TO_ADD_A_CHANNEL)
        run_until_signalled(chat(setup, DEFAULT_SESSION, setup.config.agents.default_id))
        return

    from bot.app import open_bot

    async def serve() -> None:
        async with open_bot(setup, say) as bot:
            if sys.stderr.isatty() and (code := await bot.first_admin_code()):
                say(f"There is no admin yet. To become one, send this to the bot in a direct chat: /start {code}")
            await bot.serve_channels()

    run_until_signalled(serve())

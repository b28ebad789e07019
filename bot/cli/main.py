"""The `mullbot` command. A subcommand's module is imported only when it runs, so `--help` is instant."""

from importlib import import_module
from typing import Any

import click

from bot.core.errors import SetupError

SUBCOMMANDS = {
    "run": "Run the bot on every configured channel and the web chat.",
    "chat": "Talk to the bot in this terminal.",
    "web": "Print the link that signs you in to the web chat.",
    "sessions": "List sessions, and set or clear their overrides.",
    "pairing": "Admit people, and take that back.",
    "failed": "List, retry or drop messages that were set aside.",
    "cron": "Run prompts on a schedule.",
    "heartbeat": "Post a heartbeat probe, or show the heartbeats.",
    "models": "List the models with their thinking levels.",
}


class Mullbot(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return import_module(f"bot.cli.{cmd_name}").command if cmd_name in SUBCOMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(SUBCOMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except SetupError as error:
            raise click.ClickException(str(error)) from None


@click.group("mullbot", cls=Mullbot, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="mullbot")
def main() -> None:
    """A reasoning model in your chats, steered from the message box."""

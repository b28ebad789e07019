"""A command with subcommands, of which `list` is the default."""

import click


class ListingGroup(click.Group):
    """Options before the subcommand are handed on to it."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        at = 0
        while at < len(args) and args[at].partition("=")[0] in ("--config", "--json"):
            at += 2 if args[at] == "--config" else 1
        if at < len(args) and (args[at] in ctx.help_option_names or not args[at].startswith("-")):
            return super().parse_args(ctx, [args[at], *args[:at], *args[at + 1 :]])
        return super().parse_args(ctx, ["list", *args])

"""What each command does. Like directives, commands are answered at once, even during a run."""

from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from bot.core.events import Usage
from bot.core.messages import Rights
from bot.core.runs import ChatCommand, CommandCall
from bot.core.store import EVERY_SENDER, Acceptance
from bot.core.thinking import RANKS
from bot.directives import replies, table
from bot.directives.parse import Leading, Parsed
from bot.directives.table import DIRECTIVES, FAST, MODEL, TRACE, Command
from bot.pipeline import approvals
from bot.pipeline.budget import allowances
from bot.pipeline.context import Context
from bot.pipeline.incoming import Incoming

FAST_BADGES = {"on": " · Fast", "auto": " · Fast:auto"}
RIGHTS = {
    Rights.GUEST: "member, without directives",
    Rights.MEMBER: "member",
    Rights.TRUSTED: "member, with verbose and trace",
    Rights.ADMIN: "admin",
}


async def status(incoming: Incoming, text: str) -> Acceptance:
    settings, session, waiting = incoming.settings, incoming.view.session, incoming.view.waiting
    model, usage, window = settings.model, session.usage, settings.model.context_window
    cost = f"${usage.dollars:,.4f}" if usage.dollars else "not known" if usage.input else "$0"
    lines = [
        f"Model: {replies.described(MODEL, settings)}",
        f"Runtime: {model.runtime}{FAST_BADGES.get(settings.get(FAST).value, '')}",
        "Settings:",
        *(f"• {row.noun}: {replies.described(row, settings)}" for row in DIRECTIVES if row is not MODEL),
        f"Context: {session.context:,} of {window:,} tokens ({session.context / window:.0%})",
        f"Tokens: {usage.input:,} in ({usage.cached:,} cached), {usage.output:,} out ({usage.reasoning:,} reasoning)",
        f"Cost: {cost}",
        f"Queue: 1 running, {waiting - 1} waiting" if waiting else "Queue: empty",
    ]
    if session.trace and settings.get(TRACE).value == "on":
        lines += ["Recent trace:", session.trace]
    return incoming.saying("\n".join(lines))


async def new(incoming: Incoming, text: str) -> Acceptance:
    reset = incoming.saying("New conversation started. Your settings stay.", replace(incoming.blank, reset=True))
    return incoming.as_message(text, reset) if text or incoming.inbound.attachments else reset


async def stop(incoming: Incoming, text: str) -> Acceptance:
    waiting = await incoming.context.store.inbox(incoming.blank.session)
    stopped = [incoming.whose in (EVERY_SENDER, turn.sender.key) for turn in waiting if turn]
    if not any(stopped):
        return incoming.saying("Nothing to stop.")
    dropped = sum(stopped[1:])
    reply = f"Stopped. Waiting messages dropped: {dropped}." if dropped else "Stopped."
    return incoming.saying(reply, replace(incoming.blank, stop=incoming.whose))


async def steer(incoming: Incoming, text: str) -> Acceptance:
    parsed = incoming.parse(text)
    if not parsed.text.strip():
        return incoming.saying("Add what I should take into account, as in: /steer keep it short")
    if parsed.requests or incoming.inbound.attachments or not incoming.view.waiting:
        return incoming.with_turn(parsed, incoming.blank, "message")
    reply = "I will take that in at my next step, or else right after this answer."
    return incoming.saying(reply, incoming.with_turn(parsed, incoming.blank, "steer"))


async def retry(incoming: Incoming, text: str) -> Acceptance:
    parsed = incoming.parse(text)
    if parsed.text.strip():
        return incoming.as_message(incoming.inbound.text, incoming.blank)
    return incoming.with_turn(parsed, incoming.blank, "retry")


async def compact(incoming: Incoming, text: str) -> Acceptance:
    return incoming.with_turn(Parsed((), ""), incoming.blank, "compact")


async def usage(incoming: Incoming, text: str) -> Acceptance:
    context = incoming.context
    spending = await context.store.spending(incoming.inbound.sender.key)
    lines = [
        "Your usage today (UTC), by thinking level:" if spending.by_level else "You have used nothing today (UTC)."
    ]
    for level, tally in sorted(spending.by_level.items(), key=lambda item: RANKS[item[0]]):
        cost = f"${tally.microdollars / 1e6:,.4f}" if tally.microdollars else "cost not known"
        tokens = f"{tally.tokens:,} tokens ({tally.reasoning:,} reasoning)"
        lines.append(f"• {level}: {tokens}, {tally.milliseconds / 1000:,.1f} s, {cost}, answers: {tally.runs:,}")
    limits = allowances(context.config.budgets, incoming.rights, None, spending, Usage())
    lines += [f"{limit.name}: {limit.remainder} left." for limit in limits] or ["You have no daily limit."]
    return incoming.saying("\n".join(lines))


async def explain(incoming: Incoming, text: str) -> Acceptance:
    return incoming.saying(replies.help_text(incoming.context.commands.values()))


async def whoami(incoming: Incoming, text: str) -> Acceptance:
    sender, room = incoming.inbound.sender, incoming.inbound.room
    lines = [f"Id: {sender.key if sender.id else 'anonymous'}", f"Rights: {RIGHTS[incoming.rights]}"]
    lines += [f"Group: {room.group}"] if room else []
    return incoming.saying("\n".join((*lines, f"Session: {incoming.blank.session}")))


async def allow(incoming: Incoming, text: str) -> Acceptance:
    """In a group that is not admitted yet, the door answers this instead."""
    return incoming.saying("This chat is already allowed.")


async def from_plugin(command: ChatCommand, incoming: Incoming, text: str) -> Acceptance:
    inbound, agent, blank = incoming.inbound, incoming.settings.agent, incoming.blank
    call = CommandCall(blank.id, agent, blank.session, inbound.sender, inbound.room, incoming.rights, text.strip())
    return incoming.saying(await command.answer(call))


Handler = Callable[[Incoming, str], Awaitable[Acceptance]]

HANDLERS: dict[Command, Handler] = {
    table.STATUS: status,
    table.NEW: new,
    table.STOP: stop,
    table.STEER: steer,
    table.RETRY: retry,
    table.COMPACT: compact,
    table.USAGE: usage,
    table.HELP: explain,
    table.START: explain,
    table.WHOAMI: whoami,
    table.ALLOW: allow,
    table.APPROVE: partial(approvals.answer, "allowed"),
    table.DENY: partial(approvals.answer, "denied"),
}


def handler(context: Context, lead: Leading) -> Handler | None:
    if lead.command:
        return HANDLERS[lead.command]
    added = None if lead.known else context.commands.get(lead.name)
    return partial(from_plugin, added) if added else None

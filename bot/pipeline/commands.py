"""What each command does. Like directives, commands are answered at once, even during a run."""

from collections.abc import Awaitable, Callable
from dataclasses import replace

from bot.core.messages import Rights
from bot.core.store import EVERY_SENDER, Acceptance
from bot.directives import replies, table
from bot.directives.table import DIRECTIVES, FAST, MODEL, Command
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
    return incoming.saying("\n".join(lines))


async def new(incoming: Incoming, text: str) -> Acceptance:
    reset = incoming.saying("New conversation started. Your settings stay.", replace(incoming.blank, reset=True))
    return incoming.as_message(text, reset) if text else reset


async def stop(incoming: Incoming, text: str) -> Acceptance:
    whose = incoming.inbound.sender.key if incoming.is_shared else EVERY_SENDER
    waiting = await incoming.context.store.senders_waiting(incoming.blank.session)
    stopped = [whose in (EVERY_SENDER, sender) for sender in waiting]
    if not any(stopped):
        return incoming.saying("Nothing to stop.")
    dropped = sum(stopped[1:])
    reply = f"Stopped. Waiting messages dropped: {dropped}." if dropped else "Stopped."
    return incoming.saying(reply, replace(incoming.blank, stop=whose))


async def explain(incoming: Incoming, text: str) -> Acceptance:
    return incoming.saying(replies.help_text())


async def whoami(incoming: Incoming, text: str) -> Acceptance:
    sender, room = incoming.inbound.sender, incoming.inbound.room
    lines = [f"Id: {sender.key if sender.id else 'anonymous'}", f"Rights: {RIGHTS[incoming.rights]}"]
    lines += [f"Group: {room.group}"] if room else []
    return incoming.saying("\n".join((*lines, f"Session: {incoming.blank.session}")))


async def allow(incoming: Incoming, text: str) -> Acceptance:
    """In a group that is not admitted yet, the door answers this instead."""
    return incoming.saying("This chat is already allowed.")


HANDLERS: dict[Command, Callable[[Incoming, str], Awaitable[Acceptance]]] = {
    table.STATUS: status,
    table.NEW: new,
    table.STOP: stop,
    table.HELP: explain,
    table.START: explain,
    table.WHOAMI: whoami,
    table.ALLOW: allow,
}

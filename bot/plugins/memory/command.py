"""`/memory`: lists and deletes the sender's facts."""

import math
import re

from mullbot import Command, CommandContext

from bot.plugins.memory.facts import Facts

PAGE = 20
REQUEST = re.compile(r"(?:(?:list|page) ?)?(?P<page>[1-9][0-9]{0,8})?|(?:forget|delete) #?(?P<fact>[0-9]{1,9})|clear")
USAGE = "/memory lists your facts, /memory forget N deletes one, and /memory clear deletes them all."


async def answer(ctx: CommandContext) -> str:
    facts, request = Facts.of(ctx), REQUEST.fullmatch(" ".join(ctx.text.lower().split()))
    if not facts:
        return "I keep nothing for an anonymous sender."
    if not request:
        return USAGE
    if request[0] == "clear":
        await facts.clear(ctx.message_id)
        return "Your facts for this chat are deleted. The conversation may still mention them until /new."
    if number := request["fact"]:
        if await facts.forget(number, ctx.message_id):
            return f"Fact {number} is deleted. The conversation may still mention it until /new."
        return f"There is no fact {number}. /memory shows the numbers."
    return await _listing(ctx, facts, int(request["page"] or 1))


async def _listing(ctx: CommandContext, facts: Facts, page: int) -> str:
    shown, count = await facts.newest(PAGE, (page - 1) * PAGE)
    pages = math.ceil(count / PAGE)
    if not count and ctx.is_shared:
        return "Memory is off in conversations that several people share."
    if not count:
        return 'I remember nothing for you in this chat. Say "remember that …" to add a fact.'
    if not shown:
        return f"There is no page {page}. The last is /memory {pages}."
    more = [f"Page {page} of {pages}. Older facts: /memory {page + 1}"] if page < pages else []
    lines = [f"#{number} {fact}" for number, fact in reversed(shown.items())]
    return "\n".join((f"Your facts in this chat ({count:,}):", *lines, *more, USAGE))


MEMORY = Command("memory", "List or delete what I remember about you", answer, "action")

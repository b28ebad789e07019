"""A group in which members talk among themselves before one of them asks the bot."""

import itertools

from tests.bench.chats import answer, open_chat
from tests.bench.texts import Texts
from tests.lab import MEMBERS
from tests.people import PEOPLE


async def in_group(platform, size):
    texts, group = Texts(), PEOPLE[platform].a_group
    async with open_chat(platform, group=group) as chat:
        members = itertools.cycle(PEOPLE[platform](chat.lab, user, group) for user in MEMBERS)
        chat.lab.model.default = lambda call: answer(texts.document(600))

        async def talk_then_ask(lines):
            for line in lines:
                await next(members).say(line)
            await chat.ask(f"{chat.person.mention} what do you think?")
            assert lines[-1].strip() in chat.lab.model.calls[-1].user_texts[-1]

        rounds = [[texts.line(80) for _ in range(size.of(50))] for _ in range(size.fixed(10))]
        return await chat.meter.cost(f"{platform}_chatter_and_answer", talk_then_ask, rounds)


async def measure(size):
    return {"overheard_messages": size.of(50)} | await in_group("telegram", size) | await in_group("discord", size)

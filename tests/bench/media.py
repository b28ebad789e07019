"""Another chat's latency, and the bot's memory, while one person and then eight send a file of up to 20 MB."""

import asyncio
import contextlib
import itertools
import json
import random
import statistics
import time

import psutil

from tests.bench.protocols import exchange, temporary_lab
from tests.lab import ADMINS
from tests.samples import noise, pdf, pdf_bomb, picture

BYSTANDER, SENDERS = ADMINS[0], ADMINS[1:9]
SIZE = 19_900_000
MODELS = [{"id": "thinker", "contextWindow": 200_000, "input": ["text", "image"]}]


def files():
    page = "A line of an ordinary report, with some figures: 1,234 and 5,678.\n" * 60
    return {
        "text": (page.encode() * (SIZE // len(page)))[:SIZE],
        "picture": noise((2570, 2570)),
        "pdf": pdf(*[page] * 400, packed=random.Random(1).randbytes(SIZE - 400_000)),
        "pdf_bomb": pdf_bomb(),
    }


def children_mb(bot):
    total = 0
    for child in bot.children():
        with contextlib.suppress(psutil.Error):
            total += child.memory_info().rss
    return total / 1e6


async def bystander(lab, bot, name, goes_on):
    waits, memory, children = [], [], []
    while goes_on(waits):
        began = time.perf_counter()
        await exchange(lab, BYSTANDER, "/retry")
        waits.append((time.perf_counter() - began) * 1000)
        memory.append(bot.memory_info().rss / 1e6)
        children.append(children_mb(bot))
        await asyncio.sleep(0.01)
    return {
        f"{name}_other_chat_median_ms": statistics.median(waits),
        f"{name}_other_chat_worst_ms": max(waits),
        f"{name}_bot_peak_mb": max(memory),
        f"{name}_children_peak_mb": max(children),
    }


async def while_sending(lab, bot, name, content, senders):
    telegram = lab.telegram
    for user in senders:
        await exchange(lab, user, "/new")
        telegram.sent[user].clear()
    began = time.perf_counter()
    for user in senders:
        telegram.say(user, "", document=telegram.file(content, file_name=name))
    figures = await bystander(lab, bot, name, lambda _: not all(telegram.sent[user] for user in senders))
    await lab.settled()
    return figures | {f"{name}_answered_s": time.perf_counter() - began}


async def measure() -> dict[str, float]:
    async with temporary_lab() as lab:
        child = await lab.start_child({"models": {"providers": {"lab": {"models": MODELS}}}})
        bot, telegram = psutil.Process(child.pid), lab.telegram
        await exchange(lab, BYSTANDER, "hello")
        figures = await bystander(lab, bot, "idle", lambda waits: len(waits) < 100)
        for count, (kind, content) in itertools.product((1, len(SENDERS)), files().items()):
            figures |= await while_sending(lab, bot, f"{count}_{kind}", content, SENDERS[:count])
        began = time.perf_counter()
        await exchange(lab, BYSTANDER, "", photo=telegram.photo(picture("JPEG", (1280, 960))))
        return figures | {"photo_answer_ms": (time.perf_counter() - began) * 1000}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

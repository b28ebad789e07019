"""For each protocol: the bot process's CPU per answer, and the time from message to request as a transcript grows."""

import asyncio
import contextlib
import json
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from state.server import private_redis
from tests.lab import ADMINS, MODEL_KEY, defaults, open_lab
from tests.standins.model import Reply
from tests.standins.providers import ONE_PER_PROTOCOL

REFS = dict(zip(("completions", "responses", "messages", "gemini", "ollama", "bedrock"), ONE_PER_PROTOCOL, strict=True))
REPLY = Reply("A sentence of an ordinary answer. " * 12, "A thought that comes before it. " * 6)
QUESTION = "What would you say to a question of about this length?"
ROUNDS, TURNS = 5, 3  # of each protocol, for each of the admins
LENGTHS, SAMPLES = (5, 50, 500), 15


@contextlib.asynccontextmanager
async def temporary_lab():
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder, "redis")) as server:
        async with open_lab(Path(folder), server.url) as lab:
            yield lab


async def exchange(lab, user, text, **fields):
    """Returns once the bot has written to that user."""
    answered = asyncio.Event()
    lab.telegram.on_text = lambda chat, text: answered.set() if chat == user else None
    lab.telegram.say(user, text, **fields)
    await asyncio.wait_for(answered.wait(), 60)


async def start(lab):
    providers = {}
    for ref in REFS.values():
        name, model = ref.split("/", 1)
        entry = {"id": model, "reasoning": True, "contextWindow": 1_000_000}
        providers[name] = {"baseUrl": lab.urls["model"], "apiKey": MODEL_KEY, "passthrough": True, "models": [entry]}
    lab.model.default = lambda call: REPLY
    quiet = {"channels": {"telegram": {"streaming": {"mode": "off"}}}}  # a preview would count as the answer
    bot = await lab.start_child({"models": {"providers": providers}} | defaults(thinkingDefault="high") | quiet)
    return psutil.Process(bot.pid)


async def cpu_per_answer(lab, bot):
    spent = dict.fromkeys(REFS, 0.0)
    for lap in range(ROUNDS + 1):
        for name, ref in REFS.items():
            for user in ADMINS:
                await exchange(lab, user, "/new")
                await exchange(lab, user, f"/model {ref}")
            before = sum(bot.cpu_times()[:2])
            for user in [*ADMINS] * TURNS:
                await exchange(lab, user, QUESTION)
            spent[name] += sum(bot.cpu_times()[:2]) - before if lap else 0
    figures = {f"{name}_cpu_ms": total * 1000 / (ROUNDS * TURNS * len(ADMINS)) for name, total in spent.items()}
    return figures | {"dearest_to_cheapest_cpu_ratio": max(spent.values()) / min(spent.values())}


async def time_to_request(lab, name):
    figures, user, turns = {}, ADMINS[0], 0
    await exchange(lab, user, "/new")
    await exchange(lab, user, f"/model {REFS[name]}")
    for length in LENGTHS:
        for _ in range(length - turns):
            await exchange(lab, user, QUESTION)
            lab.model.calls.clear()
        turns, waits = length, []
        for _ in range(SAMPLES):
            await lab.settled()
            began = time.perf_counter()
            await exchange(lab, user, "/retry")  # a message that leaves the length as it is
            waits.append(lab.model.calls[-1].at - began)
        figures[f"{name}_to_request_at_{length}_turns_ms"] = statistics.median(waits) * 1000
        figures[f"{name}_request_at_{length}_turns_kb"] = len(lab.model.calls[-1].payload) / 1000
    return figures


async def measure() -> dict[str, float]:
    async with temporary_lab() as lab:
        figures = await cpu_per_answer(lab, await start(lab))
        for name in REFS:
            figures |= await time_to_request(lab, name)
    return figures


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

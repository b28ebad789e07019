"""What stored jobs cost while idle, and what it takes when many are due together."""

import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from bot.app import open_bot
from bot.core.timetable import When
from state.server import private_redis
from tests.lab import open_lab, until

STORED, TOGETHER, IDLE_SECONDS = 10_000, 1000, 20


def cpu_ms(processes):
    """From Linux's scheduler, because the usual counters step by 10 ms."""
    threads = (path for pid in processes for path in Path(f"/proc/{pid}/task").glob("*/schedstat"))
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e6


async def add_jobs(lab, count, when):
    async with open_bot(lab.load(), lab.notes.append) as bot:
        for start in range(0, count, 500):
            prompts = (f"q1x{number}" for number in range(start, start + 500))
            await asyncio.gather(*(bot.scheduler.jobs.add("main", when, text, target="owner") for text in prompts))


async def idle(lab, processes):
    """CPU of the bot and Redis, and the commands that Redis gets, in a second."""
    await asyncio.sleep(2)
    cpu, commands = cpu_ms(processes), lab.redis.info("stats")["total_commands_processed"]
    await asyncio.sleep(IDLE_SECONDS)
    commands = lab.redis.info("stats")["total_commands_processed"] - commands
    return (cpu_ms(processes) - cpu) / IDLE_SECONDS, commands / IDLE_SECONDS


async def measure() -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder, "redis")) as server:
        async with open_lab(Path(folder), server.url) as lab:
            bot = (await lab.start_child()).pid
            both = [bot, lab.redis.info("server")["process_id"]]
            empty = await idle(lab, both)
            await add_jobs(lab, STORED, When("every", "1d"))
            full = await idle(lab, both)

            due = int(time.time()) + 5
            await add_jobs(lab, TOGETHER, When("at", time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(due))))
            cpu = cpu_ms([bot])
            await until(lambda: len(lab.telegram.sent[1]) >= TOGETHER, 120)
            seconds, cpu = time.time() - due, cpu_ms([bot]) - cpu
            await lab.settled()
            answers = Counter(lab.telegram.texts(1))
    return {
        "idle_cpu_ms_per_s_without_jobs": empty[0],
        "idle_cpu_ms_per_s_with_10000_jobs": full[0],
        "idle_redis_commands_per_s_without_jobs": empty[1],
        "idle_redis_commands_per_s_with_10000_jobs": full[1],
        "jobs_of_1000_answered_once": sum(count == 1 for count in answers.values()),
        "model_calls_for_1000_jobs": len(lab.model.calls),
        "seconds_to_deliver_1000_jobs": seconds,
        "cpu_ms_per_job": cpu / TOGETHER,
    }


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

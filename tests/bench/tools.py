"""The CPU of a turn with a tool call beside that of a plain answer: the bot's whole process, and Redis.

The shell that `exec` starts is not counted.
"""

import asyncio
import json
import tempfile
from pathlib import Path

import psutil

from state.server import private_redis
from tests.lab import ADMINS, defaults, open_lab, until
from tests.standins.model import Reply

ROUNDS, TURNS = 4, 5  # of each kind, for each of the admins
CALLS = {"plain": None, "read": ("read", {"path": "notes.txt"}), "exec": ("exec", {"command": "true"})}


def cpu_ms(processes):
    return sum(sum(process.cpu_times()[:2]) for process in processes) * 1000


async def say_in_turn(lab, text):
    """One message at a time, so that no two share a poll or a write."""
    for user in ADMINS:
        count = len(lab.telegram.sent[user])
        lab.telegram.say(user, text)
        await until(lambda user=user, count=count: len(lab.telegram.sent[user]) > count)


async def measure() -> dict[str, float]:
    def reply(call):
        if call.messages[-1]["role"] == "tool" or not CALLS[kind]:
            return Reply("There is oat milk on the list.")
        return Reply(tools=[CALLS[kind]])

    spent = dict.fromkeys(CALLS, 0.0)
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder, "redis")) as server:
        async with open_lab(Path(folder), server.url) as lab:
            (lab.workspace / "notes.txt").write_text("buy oat milk\n" * 50)
            lab.model.default = reply
            bot = await lab.start_child(defaults(elevatedDefault="full"))
            both = [psutil.Process(bot.pid), psutil.Process(lab.redis.info("server")["process_id"])]
            for kind in CALLS:
                await say_in_turn(lab, f"warm up {kind}")
            for kind in [*CALLS] * ROUNDS:
                await say_in_turn(lab, "/new")
                before = cpu_ms(both)
                for _ in range(TURNS):
                    await say_in_turn(lab, "what is on the list?")
                spent[kind] += cpu_ms(both) - before
    figures = {f"{kind}_turn_cpu_ms": total / (ROUNDS * TURNS * len(ADMINS)) for kind, total in spent.items()}
    return figures | {"read_to_plain_cpu_ratio": spent["read"] / spent["plain"]}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

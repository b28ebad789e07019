"""How many more messages three processes answer than one, when `maxConcurrent` is what limits each."""

import asyncio
import json
import tempfile
import time
from pathlib import Path

from state.server import private_redis
from tests.bench.senders import FIRST_ID, OPEN_TO_ALL
from tests.lab import MULLBOT, defaults, open_lab, until
from tests.standins.model import Reply

MAX_CONCURRENT, MODEL_SECONDS, SENDERS = 20, 0.5, 900


async def answers_per_second(processes):
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder, "redis")) as server:
        async with open_lab(Path(folder), server.url) as lab:
            lab.model.default = lambda call: Reply(f"Answer {call.tag}", wait=MODEL_SECONDS)
            await lab.start_child(OPEN_TO_ALL | defaults(maxConcurrent=MAX_CONCURRENT))
            for _ in range(processes - 1):
                lab.spawn(MULLBOT, "run", "--config", lab.config_path)
            await until(lambda: lab.redis.zcard(f"{lab.prefix}:workers") == processes, 30)
            await asyncio.sleep(3)  # each learns of its peers at its next renewal
            users, heard, began = range(FIRST_ID, FIRST_ID + SENDERS), [], time.monotonic()
            lab.telegram.on_text = lambda chat, text: heard.append(chat)
            for user in users:
                lab.telegram.say(user, f"q{user}x1")
            await until(lambda: len(heard) >= SENDERS, 120)
            seconds = time.monotonic() - began
            await lab.settled()
            assert all(lab.telegram.texts(user) == [f"Answer q{user}x1"] for user in users)
    return SENDERS / seconds


async def measure() -> dict[str, float]:
    one, three = await answers_per_second(1), await answers_per_second(3)
    return {"answers_per_s_one_process": one, "answers_per_s_three_processes": three, "times_as_many": three / one}


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

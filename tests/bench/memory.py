"""How long Active Memory takes to recall from a full memory, and what it costs a sender who has none."""

import asyncio
import json
import random
import statistics
import string
import tempfile
import time
from itertools import accumulate
from pathlib import Path

from bot.plugins.memory.facts import MOST_FACTS, Facts
from state.endpoint import Endpoint
from state.memo import RedisMemo
from state.opening import open_link
from state.server import private_redis

VOCABULARY, TRIES = 20_000, 100


async def timed(function, inputs):
    """Milliseconds on the clock, Redis included."""
    times = []
    for given in inputs:
        began = time.perf_counter()
        await function(given)
        times.append((time.perf_counter() - began) * 1000)
    return times


async def measure() -> dict[str, float]:
    chance = random.Random(1)
    words = ["".join(chance.choices(string.ascii_lowercase, k=chance.randint(3, 9))) for _ in range(VOCABULARY)]
    zipf = list(accumulate(1 / rank for rank in range(1, VOCABULARY + 1)))

    def texts(count, length):
        return [" ".join(chance.choices(words, cum_weights=zipf, k=length)) for _ in range(count)]

    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder)) as server:
        async with open_link(Endpoint(server.url), "bench") as link:
            facts = Facts(RedisMemo(link, "facts"))
            figures = {"recall_none_ms": statistics.median(await timed(facts.recall, texts(TRIES, 10)))}
            adding = await timed(facts.add, texts(MOST_FACTS, 12))
            figures["add_to_10000_ms"] = statistics.median(adding[-TRIES:])
            questions = {
                "short": texts(TRIES, 10),
                "long": texts(TRIES, 5000),
                "common": [" ".join(words[:48])] * TRIES,
            }
            for name, asked in questions.items():
                times = await timed(facts.recall, asked)
                figures[f"recall_10000_{name}_ms"] = statistics.median(times)
                figures[f"recall_10000_{name}_p95_ms"] = statistics.quantiles(times, n=20)[-1]
            (figures["clear_10000_ms"],) = await timed(facts.clear, ["message"])
    return figures


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

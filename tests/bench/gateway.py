"""What the gateway takes to page and search 100,000 sessions, and to answer 1,000 open pages."""

import asyncio
import contextlib
import gc
import json
import resource
import statistics
import tempfile
import time
from pathlib import Path

import psutil

from bot.core.messages import Address, Sender
from bot.core.store import Owner
from state.codec import to_json
from state.server import private_redis
from tests.gateway_client import connected
from tests.lab import free_port, open_lab, until
from tests.standins.model import Reply

SESSIONS, PAGES = 100_000, 1000
LEVELS = ("off", "minimal", "low", "medium", "high")


def store_sessions(lab):
    with lab.redis.pipeline(transaction=False) as batch:
        for user in range(SESSIONS):
            key = f"agent:main:telegram:direct:{user}"
            owner = Owner(Sender("telegram", str(user), f"Person {user}"), None, Address("telegram", str(user)))
            fields = {"set:thinking": LEVELS[user % 5], "at:thinking": 1, "revision": 1, "input": user, "output": 9}
            batch.hset(f"{lab.prefix}:session:{key}", mapping=fields | ({"set:fast": "on"} if user % 3 else {}))
            batch.hset(f"{lab.prefix}:owners", key, to_json(owner))
            batch.zadd(f"{lab.prefix}:sessions", {key: user + 1})
        batch.execute()


async def list_ms(client, **params):
    began = time.perf_counter()
    page = await client.call("sessions.list", **params)
    assert page["sessions"]
    return (time.perf_counter() - began) * 1000


async def listing(lab, url):
    store_sessions(lab)
    gc.freeze()  # or this process's own collections would count as the gateway's time
    async with connected(url) as client:
        pages = [await list_ms(client, offset=offset) for offset in range(0, SESSIONS, 250)]
        lab.redis.config_set("slowlog-log-slower-than", 100)
        lab.redis.slowlog_reset()
        search = await list_ms(client, search="person 0")
    return {
        "page_of_100_median_ms": statistics.median(pages),
        "page_of_100_p99_ms": statistics.quantiles(pages, n=100)[-1],
        "search_of_all_ms": search,
        "search_longest_redis_block_ms": max(entry["duration"] for entry in lab.redis.slowlog_get(128)) / 1000,
    }


async def crowd(lab, url, process):
    lab.model.default = lambda call: Reply(f"Answer {call.tag}.", wait=0.2)
    memory = process.memory_info().rss
    async with contextlib.AsyncExitStack() as stack:
        pages = {f"q{number}x1": await stack.enter_async_context(connected(url)) for number in range(PAGES)}
        for tag, page in pages.items():
            await page.call("sessions.watch", key=f"agent:main:web:{tag}")
        memory = process.memory_info().rss - memory
        cpu, began = sum(process.cpu_times()[:2]), time.perf_counter()
        await asyncio.gather(*(page.send(f"agent:main:web:{tag}", tag) for tag, page in pages.items()))
        for page in pages.values():
            await page.hears("Answer")
        seconds, cpu = time.perf_counter() - began, sum(process.cpu_times()[:2]) - cpu
        heard = {tag: [message["text"] for message in page.messages()] for tag, page in pages.items()}
    return {
        "pages_with_their_own_answer": sum(texts == [f"Answer {tag}."] for tag, texts in heard.items()),
        "all_pages_answered_s": seconds,
        "cpu_per_answer_ms": cpu / PAGES * 1000,
        "memory_per_open_page_kb": memory / PAGES / 1000,
    }


async def measure() -> dict[str, float]:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4 * PAGES), hard))
    with tempfile.TemporaryDirectory() as folder, private_redis(Path(folder) / "redis") as server:
        async with open_lab(Path(folder), server.url) as lab:
            port = free_port()
            child = await lab.start_child({"gateway": {"port": port}}, platforms=())
            await until(lambda: "Web chat" in lab.log())
            url = f"http://127.0.0.1:{port}"
            return await listing(lab, url) | await crowd(lab, url, psutil.Process(child.pid))


if __name__ == "__main__":
    print(json.dumps(asyncio.run(measure()), indent=2))

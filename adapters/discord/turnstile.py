"""Decides when a shard may start a new session."""

import asyncio
import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import AsyncIterator

from yarl import URL

from adapters.discord.rest import Json, Rest

log = logging.getLogger(__name__)

BUCKET_SECONDS = 5.1  # Discord takes one IDENTIFY from each of `max_concurrency` buckets in five seconds
# Discord resets the token after 1,000 IDENTIFYs in a day. One in two minutes stays below that.
LONGEST_GAP = 120
MEMORY_SECONDS = 1800
FEW_LEFT = 100


class Turnstile:
    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._advice: Json | None = None  # an answer from /gateway/bot that no shard has used yet
        self._buckets, self._is_shared = 1, False
        self._locks: dict[int, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._reopens: dict[int, float] = defaultdict(float)
        self._recent: dict[int, tuple[int, float]] = {}  # by shard: how many sessions it began, and when the last

    def prepare(self, advice: Json, shards: int) -> None:
        self._advice, self._is_shared = advice, shards > 1
        self._buckets = advice["session_start_limit"].get("max_concurrency", 1)

    @contextlib.asynccontextmanager
    async def passage(self, shard: int) -> AsyncIterator[URL]:
        """Yields where to connect, and keeps the rest of the shard's bucket waiting until it has identified."""
        sessions, latest = self._recent.get(shard, (0, 0.0))
        if (since := time.monotonic() - latest) > MEMORY_SECONDS:
            sessions = 0
        if sessions:
            await asyncio.sleep(min(2 ** (sessions - 1), LONGEST_GAP) - since)
        bucket = shard % self._buckets
        async with self._locks[bucket]:
            if self._is_shared:
                await asyncio.sleep(self._reopens[bucket] - time.monotonic())
            address = await self._address()
            self._recent[shard] = sessions + 1, time.monotonic()
            try:
                yield address
            finally:
                self._reopens[bucket] = time.monotonic() + BUCKET_SECONDS

    async def _address(self) -> URL:
        advice, self._advice = self._advice, None
        advice = advice or await self._rest.call("GET", "/gateway/bot")
        # Discord's own count also covers a process that keeps being restarted.
        if (limit := advice["session_start_limit"])["remaining"] < FEW_LEFT:
            seconds = self._buckets * limit["reset_after"] / 1000 / max(limit["remaining"], self._buckets)
            log.warning("This bot has nearly used up a day's connections to Discord; waiting %.0f s.", seconds)
            await asyncio.sleep(seconds)
        return URL(advice["url"])

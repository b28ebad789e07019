"""Runs all of the bot's shards in this process."""

import asyncio
import itertools
import logging

import discord

from adapters.discord.rest import BAD_TOKEN, Json, Rest, Unauthorized
from adapters.discord.shard import Handlers, Outgrown, Shard, pause_after
from adapters.discord.turnstile import Turnstile
from bot.core.errors import PlatformError, SetupError

log = logging.getLogger(__name__)

TOO_FEW_SHARDS = "Discord wants more shards for this bot. Raise channels.discord.shards, or remove it."


class Gateway:
    def __init__(self, rest: Rest, shard_count: int | None) -> None:
        self._rest, self._shard_count = rest, shard_count
        self._intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
        self._turnstile = Turnstile(rest)
        self._shards: list[Shard] = []

    @property
    def is_hearing(self) -> bool:
        return bool(self._shards) and all(shard.is_live for shard in self._shards)

    async def run(self, handlers: Handlers) -> None:
        too_few = 0
        while True:
            advice = await self._advice()
            if (count := self._shard_count or advice.get("shards", 1)) <= too_few:
                raise SetupError(TOO_FEW_SHARDS)
            self._turnstile.prepare(advice, count)
            self._shards = [Shard(self._rest, self._turnstile, self._intents, number, count) for number in range(count)]
            try:
                async with asyncio.TaskGroup() as shards:
                    for shard in self._shards:
                        shards.create_task(shard.run(handlers))
            except* Outgrown:
                too_few = count
            except* SetupError as errors:
                raise errors.exceptions[0] from None
            finally:
                self._shards = []

    async def _advice(self) -> Json:
        failures = itertools.count(1)
        while True:
            try:
                return dict(await self._rest.call("GET", "/gateway/bot"))
            except Unauthorized:
                raise SetupError(BAD_TOKEN) from None
            except PlatformError as error:
                log.warning("No connection to Discord's gateway; trying again. %s", error)
                await asyncio.sleep(pause_after(next(failures), error))

"""Keeps one of discord.py's gateway sockets connected, and hands over its events as plain JSON."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket

from adapters.discord.rest import BAD_TOKEN, Json, Rest, Unauthorized
from adapters.discord.turnstile import Turnstile
from bot.core.errors import PlatformError, RetryLater, SetupError

log = logging.getLogger(__name__)

Handler = Callable[[Json], None]
Handlers = Mapping[str, Handler]

SHARDING_REQUIRED, DISALLOWED_INTENTS = 4011, 4014
FINAL_CLOSES = {
    4004: BAD_TOKEN,
    4010: "Discord refuses this number of shards. Correct channels.discord.shards, or remove it.",
}
NO_MESSAGE_CONTENT = (
    "Discord does not let this bot read all messages, so it hears only direct chats, mentions and slash commands. "
    "To change that, switch on Bot > Privileged Gateway Intents > Message Content Intent at "
    "https://discord.com/developers/applications, then restart Mullbot."
)
OPENING_SECONDS = 30
STEADY_SECONDS = 30  # a connection that lasted this long is retried at once
RESUME_TRIES = 4


class Outgrown(Exception):
    """A shard would hold too many guilds."""


def pause_after(failures: int, error: Exception | None = None) -> float:
    asked = error.seconds if isinstance(error, RetryLater) else None
    return asked or min(0.1 * ((1 << min(failures, 10)) - 1), 60)


class Shard:
    """Client.connect is not used: it picks its own address, and repeats a failed RESUME without a pause."""

    def __init__(self, rest: Rest, turnstile: Turnstile, intents: discord.Intents, number: int, count: int) -> None:
        self._rest, self._turnstile, self._intents = rest, turnstile, intents
        self._number, self._count = number, count
        self._socket: DiscordWebSocket | None = None
        self._asked_for_content = False
        self.is_live = False

    async def run(self, handlers: Handlers) -> None:
        handlers = {**handlers, **{event: self._going_live(handlers.get(event)) for event in ("READY", "RESUMED")}}
        failures = 0
        while True:
            began = time.monotonic()
            try:
                socket = await self._open(handlers)
                while True:
                    await socket.poll_event()
            except asyncio.CancelledError:
                await self._hang_up(1000)
                raise
            except Unauthorized:
                raise SetupError(BAD_TOKEN) from None
            except discord.ConnectionClosed as closed:
                self._closed(closed.code)
            except ReconnectWebSocket:
                log.debug("Discord's gateway closed; reconnecting.")
            except (PlatformError, aiohttp.ClientError, OSError) as error:
                log.warning("No connection to Discord's gateway; trying again. %s", str(error) or "It timed out.")
                if failures >= RESUME_TRIES:
                    self._forget_session()
            finally:
                await self._hang_up(4000)  # any code but 1000 and 1001 leaves the session open to a RESUME
            failures = 0 if time.monotonic() - began > STEADY_SECONDS else failures + 1
            await asyncio.sleep(pause_after(failures))

    def _client(self, handlers: Handlers) -> discord.Client:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        client = discord.Client(intents=self._intents, max_messages=None, shard_count=self._count)
        client.http, client.loop = self._rest, asyncio.get_running_loop()
        state: Any = client._connection
        # Without its own parsers, discord.py builds and caches no messages, members or guilds.
        state.parsers = {event: _contained(event, handler) for event, handler in handlers.items()}
        # Called before the handshake, so that a socket whose handshake fails can be closed too.
        state._update_references = lambda socket: setattr(self, "_socket", socket)
        return client

    async def _open(self, handlers: Handlers) -> DiscordWebSocket:
        if (last := self._socket) and last.session_id:
            session = {"session": last.session_id, "sequence": last.sequence}
            return await self._connect(handlers, resume=True, gateway=last.gateway, **session)
        async with self._turnstile.passage(self._number) as address:
            self._asked_for_content = self._intents.message_content
            return await self._connect(handlers, initial=True, gateway=address)

    async def _connect(self, handlers: Handlers, **options: Any) -> DiscordWebSocket:
        number = self._number if self._count > 1 else None
        async with asyncio.timeout(OPENING_SECONDS):
            return await DiscordWebSocket.from_client(self._client(handlers), shard_id=number, **options)

    def _going_live(self, handler: Handler | None) -> Handler:
        def handle(data: Json) -> None:
            self.is_live = True
            if handler:
                handler(data)

        return handle

    def _closed(self, code: int) -> None:
        if code == SHARDING_REQUIRED:
            raise Outgrown
        if code == DISALLOWED_INTENTS and self._asked_for_content:
            if self._intents.message_content:  # the shards share these
                log.warning(NO_MESSAGE_CONTENT)
            self._intents.message_content = False
        elif code != 1000:
            unexpected = f"Discord closed the gateway for good, with code {code}. Update Mullbot, and check apiRoot."
            raise SetupError(FINAL_CLOSES.get(code, unexpected)) from None
        self._forget_session()

    def _forget_session(self) -> None:
        if self._socket:
            self._socket.session_id = None

    async def _hang_up(self, code: int) -> None:
        self.is_live = False
        if self._socket:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._socket.close(code)


def _contained(event: str, handler: Handler) -> Handler:
    def handle(data: Json) -> None:
        try:
            handler(data)
        except Exception:
            log.exception("Skipped a %s event from Discord that could not be read.", event)

    return handle

"""Keeps discord.py's gateway socket connected, and hands over its events as plain JSON."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from adapters.discord.rest import BAD_TOKEN, Json, Rest, Unauthorized
from bot.core.errors import PlatformError, SetupError

log = logging.getLogger(__name__)

Handlers = Mapping[str, Callable[[Json], None]]

DISALLOWED_INTENTS = 4014
FINAL_CLOSES = {
    4004: BAD_TOKEN,
    4011: "This bot is in too many Discord servers for one connection, and Mullbot does not shard. Leave some.",
}
NO_MESSAGE_CONTENT = (
    "Discord does not let this bot read all messages, so it hears only direct chats, mentions and slash commands. "
    "To change that, switch on Bot > Privileged Gateway Intents > Message Content Intent at "
    "https://discord.com/developers/applications, then restart Mullbot."
)
OPENING_SECONDS = 30
STEADY_SECONDS = 30  # a connection that lasted this long is retried at once
RESUME_TRIES = 4
# Discord resets the token after 1,000 IDENTIFYs in a day. One in two minutes stays below that.
LONGEST_IDENTIFY_GAP = 120
IDENTIFY_MEMORY_SECONDS = 1800
FEW_IDENTIFIES_LEFT = 100


class Gateway:
    """Client.connect is not used: it picks its own address, and repeats a failed RESUME without a pause."""

    def __init__(self, rest: Rest) -> None:
        self._rest = rest
        self._intents = discord.Intents(guilds=True, guild_messages=True, dm_messages=True, message_content=True)
        self._socket: DiscordWebSocket | None = None
        self._identifies = 0
        self._identified_at = 0.0

    async def run(self, handlers: Handlers) -> None:
        client, failures, self._socket = self._client(handlers), 0, None
        while True:
            began = time.monotonic()
            try:
                socket = await self._open(client)
                while True:
                    await socket.poll_event()
            except asyncio.CancelledError:
                await self._hang_up(1000)
                raise
            except Unauthorized:
                raise SetupError(BAD_TOKEN) from None
            except discord.ConnectionClosed as closed:
                self._closed(closed.code)
                client = self._client(handlers)
            except ReconnectWebSocket:
                log.debug("Discord's gateway closed; reconnecting.")
            except (PlatformError, aiohttp.ClientError, OSError) as error:
                log.warning("No connection to Discord's gateway; trying again. %s", str(error) or "It timed out.")
                if failures >= RESUME_TRIES:
                    self._forget_session()
            finally:
                await self._hang_up(4000)  # any code but 1000 and 1001 leaves the session open to a RESUME
            failures = 0 if time.monotonic() - began > STEADY_SECONDS else min(failures + 1, 10)
            await asyncio.sleep(min(0.1 * (2**failures - 1), 60))

    def _client(self, handlers: Handlers) -> discord.Client:
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        client = discord.Client(intents=self._intents, max_messages=None)
        client.http, client.loop = self._rest, asyncio.get_running_loop()
        state: Any = client._connection
        # Without its own parsers, discord.py builds and caches no messages, members or guilds.
        state.parsers = {event: _contained(event, handler) for event, handler in handlers.items()}
        # Called before the handshake, so that a socket whose handshake fails can be closed too.
        state._update_references = lambda socket: setattr(self, "_socket", socket)
        return client

    async def _open(self, client: discord.Client) -> DiscordWebSocket:
        options: Json
        if (last := self._socket) and last.session_id:
            options = {"resume": True, "gateway": last.gateway, "session": last.session_id, "sequence": last.sequence}
        else:
            options = {"initial": True, "gateway": await self._await_identify()}
        async with asyncio.timeout(OPENING_SECONDS):
            return await DiscordWebSocket.from_client(client, **options)

    async def _await_identify(self) -> URL:
        """Waits until a new session may start, and returns where."""
        since = time.monotonic() - self._identified_at
        if since > IDENTIFY_MEMORY_SECONDS:
            self._identifies = 0
        if self._identifies:
            await asyncio.sleep(min(2 ** (self._identifies - 1), LONGEST_IDENTIFY_GAP) - since)
        gateway = await self._rest.call("GET", "/gateway/bot")
        # Discord's own count also covers a process that keeps being restarted.
        if (limit := gateway["session_start_limit"])["remaining"] < FEW_IDENTIFIES_LEFT:
            seconds = limit["reset_after"] / 1000 / max(limit["remaining"], 1)
            log.warning("This bot has nearly used up a day's connections to Discord; waiting %.0f s.", seconds)
            await asyncio.sleep(seconds)
        self._identifies, self._identified_at = self._identifies + 1, time.monotonic()
        return URL(gateway["url"])

    def _closed(self, code: int) -> None:
        if code == DISALLOWED_INTENTS and self._intents.message_content:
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
        if self._socket:
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self._socket.close(code)


def _contained(event: str, handler: Callable[[Json], None]) -> Callable[[Json], None]:
    def handle(data: Json) -> None:
        try:
            handler(data)
        except Exception:
            log.exception("Skipped a %s event from Discord that could not be read.", event)

    return handle

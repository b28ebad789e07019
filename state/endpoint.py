"""Opens connections to the configured Redis."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable
from typing import Any
from urllib.parse import urlsplit

from redis.asyncio.connection import AbstractConnection, ConnectionPool
from redis.exceptions import BusyLoadingError, RedisError

from bot.core.errors import SetupError

PATIENCE = 5.0  # seconds that Redis may take over a connection or a reply
FAILURES = (RedisError, OSError)  # OSError covers TimeoutError


class Endpoint:
    def __init__(self, url: str, revive: Callable[[], None] | None = None) -> None:
        """`revive` restarts a private server, and blocks until it listens."""
        try:
            parts = urlsplit(url)
            self._pool = ConnectionPool.from_url(url, protocol=2, socket_timeout=None, driver_info=None)
        except ValueError:
            raise SetupError("state.redisUrl (or REDIS_URL) must look like redis://HOST:6379/0.") from None
        self.name = parts.netloc.rpartition("@")[2] or parts.path
        self._revive = revive

    async def connect(self) -> AbstractConnection:
        """Waits for a server that is still reading its data from disk."""
        while True:
            connection: AbstractConnection = self._pool.make_connection()  # type: ignore[no-untyped-call]
            try:
                await ask(connection, "PING")
            except BusyLoadingError:
                await connection.disconnect()
                await asyncio.sleep(0.02)
            else:
                return connection

    @contextlib.asynccontextmanager
    async def connection(self) -> AsyncIterator[AbstractConnection]:
        connection = await self.connect()
        try:
            yield connection
        finally:
            await connection.disconnect(nowait=True)

    async def revive(self) -> None:
        if self._revive:
            await asyncio.to_thread(self._revive)


async def ask(connection: AbstractConnection, *command: str | int, seconds: float = PATIENCE) -> Any:
    async with asyncio.timeout(seconds):
        await connection.send_command(*command)
        return await connection.read_response()


async def server_facts(connection: AbstractConnection) -> dict[str, str]:
    lines = (await ask(connection, "INFO")).decode().splitlines()
    return dict(line.split(":", 1) for line in lines if ":" in line)

"""Holds the gateway's port. The server behind it is loaded when someone first connects, which may be never."""

import asyncio
import contextlib
import errno
import logging
import socket
from collections.abc import Callable
from typing import Protocol

from bot.core.errors import SetupError

log = logging.getLogger(__name__)

RETRY_SECONDS = 2
BACKLOG = 2048


class Server(Protocol):
    def __call__(self) -> asyncio.Protocol: ...

    async def close(self) -> None: ...


class Listener:
    def __init__(self, host: str, port: int, make_server: Callable[[], Server]) -> None:
        self._host, self._port = host, port
        self._make_server = make_server
        self._server: Server | None = None

    async def serve(self, on_open: Callable[[int], None], *, is_essential: bool) -> None:
        """Runs until cancelled. Unless it is essential, it waits for a port that is taken."""
        try:
            bound = self._bind()
        except SetupError as error:
            if is_essential:
                raise
            log.warning("%s Until the port is free, Mullbot runs without its web chat and gateway.", error)
            bound = await self._bind_later()
        listening = await asyncio.get_running_loop().create_server(self._protocol, sock=bound, backlog=BACKLOG)
        try:
            on_open(bound.getsockname()[1])
            await asyncio.Event().wait()
        finally:
            listening.close()
            if self._server:
                await self._server.close()

    def _protocol(self) -> asyncio.Protocol:
        self._server = self._server or self._make_server()
        return self._server()

    def _bind(self) -> socket.socket:
        family = socket.AF_INET6 if ":" in self._host else socket.AF_INET
        try:
            return socket.create_server((self._host, self._port), family=family)
        except OSError as error:
            if error.errno == errno.EADDRINUSE:
                raise SetupError(
                    f"Port {self._port} is in use, perhaps by another Mullbot. Stop that program, or set gateway.port."
                ) from None
            raise SetupError(f"The gateway cannot listen: {error.strerror}. Check gateway.bind and .port.") from None

    async def _bind_later(self) -> socket.socket:
        while True:
            await asyncio.sleep(RETRY_SECONDS)
            with contextlib.suppress(SetupError):
                return self._bind()

"""One signed-in socket, with a backlog of its own so that a slow reader holds up nobody."""

import asyncio
from collections import deque

from aiohttp import WSMsgType, web

from bot.core.control import Operator

MOST_BACKLOG_BYTES = 8_000_000
PREVIEWS_UNTIL_BYTES = 200_000


def event_frame(name: str, payload: bytes) -> bytes:
    return b'{"type":"event","event":"%b","payload":%b}' % (name.encode(), payload)


class Peer:
    def __init__(
        self, socket: web.WebSocketResponse, transport: asyncio.Transport, operator: Operator, client_language: str
    ) -> None:
        self.operator, self.client_language = operator, client_language
        self._socket, self._transport = socket, transport
        self._backlog: deque[bytes] = deque()
        self._bytes = 0
        self._writing: asyncio.Task[None] | None = None

    def send(self, frame: bytes, *, is_preview: bool = False) -> None:
        if self._transport.is_closing() or (is_preview and self._bytes > PREVIEWS_UNTIL_BYTES):
            return
        if self._bytes > MOST_BACKLOG_BYTES:
            self._transport.abort()  # a page reconnects and reads what it missed from the log
            return
        self._backlog.append(frame)
        self._bytes += len(frame)
        self._writing = self._writing or asyncio.create_task(self._write())

    def close(self) -> None:
        if self._writing:
            self._writing.cancel()

    async def _write(self) -> None:
        try:
            while self._backlog:
                frame = self._backlog.popleft()
                await self._socket.send_frame(frame, WSMsgType.TEXT)
                self._bytes -= len(frame)
        except ConnectionError:
            self._transport.abort()
        finally:
            self._writing = None

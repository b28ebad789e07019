"""The chat over a pipe or a file: a message a line, and plain text out."""

import asyncio
import sys
import threading
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future
from typing import TextIO

from adapters.terminal.text import plain_text
from bot.core.messages import Bubble


class Pipe:
    def __init__(self, stdin: TextIO | None, stdout: TextIO, settled: Callable[[], Awaitable[None]]) -> None:
        self._stdin, self._stdout, self._settled = stdin, stdout, settled
        self._has_reader = True

    async def messages(self) -> AsyncIterator[str]:
        stdin = self._stdin or _own_stdin()
        await self._settled()
        while self._has_reader and (line := await _read_line(stdin)):
            if not line.isspace():
                yield line.rstrip("\r\n")
                await self._settled()

    async def show(self, bubble: Bubble) -> None:
        encoding = self._stdout.encoding or "utf-8"
        try:
            print(plain_text(bubble).encode(encoding, "replace").decode(encoding), file=self._stdout, flush=True)
        except OSError:
            self._has_reader = False
            raise


def _own_stdin() -> TextIO:
    """Python aborts at exit if a thread is still reading sys.stdin itself."""
    return open(sys.stdin.fileno(), encoding="utf-8-sig", errors="replace", closefd=False)


def _read_line(stdin: TextIO) -> Awaitable[str]:
    """An event loop cannot watch a file, and an executor's thread would hold up the exit until a line came."""
    line: Future[str] = Future()
    line.set_running_or_notify_cancel()

    def read() -> None:
        try:
            line.set_result(stdin.readline())
        except (OSError, ValueError) as error:
            line.set_exception(error)

    threading.Thread(target=read, daemon=True).start()
    return asyncio.wrap_future(line)

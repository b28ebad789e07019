"""Progress and questions on standard error. Without a terminal there, nothing moves and nobody is asked."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from bot.cli.shared import say

if TYPE_CHECKING:
    from rich.status import Status

QUIET_SECONDS = 1.0


class Console:
    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self.can_ask = self._is_terminal and sys.stdin.isatty()
        self._status: Status | None = None

    @contextlib.contextmanager
    def progress(self, text: str) -> Iterator[None]:
        if not self._is_terminal:
            yield
            return
        import rich.console
        import rich.text

        terminal = rich.console.Console(file=sys.stderr, soft_wrap=True)
        with terminal.status(rich.text.Text(text, "dim")) as self._status:
            yield

    @contextlib.contextmanager
    def waiting(self, reason: str) -> Iterator[None]:
        """Gives the reason, terminal or not, once the wait is long enough to be noticed."""
        import asyncio

        with contextlib.ExitStack() as stack:
            stack.callback(asyncio.get_running_loop().call_later(QUIET_SECONDS, say, reason).cancel)
            yield

    async def confirm(self, question: str) -> bool:
        """Asks without blocking the event loop. What was typed before the question is no answer to it."""
        import asyncio
        import termios

        assert self._status
        loop, keyboard, typed = asyncio.get_running_loop(), sys.stdin.fileno(), asyncio.Event()
        self._status.stop()
        termios.tcflush(keyboard, termios.TCIFLUSH)
        print(f"{question}\nRun it? [y/N] ", end="", file=sys.stderr, flush=True)
        loop.add_reader(keyboard, typed.set)
        os.set_blocking(keyboard, True)  # the loop made it non-blocking, and standard error shares that
        try:
            await typed.wait()
            answer = os.read(keyboard, 4096)
        finally:
            loop.remove_reader(keyboard)
        self._status.start()
        return answer.strip().lower() in (b"y", b"yes")

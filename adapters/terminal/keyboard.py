"""A terminal's input that leaves its output usable."""

import contextlib
import os
from collections.abc import Callable, Iterator

from prompt_toolkit.input.vt100 import Vt100Input


class Keyboard(Vt100Input):
    """uvloop makes whatever it watches non-blocking. Output, the log and the shell share that mode, so it is undone."""

    @contextlib.contextmanager
    def attach(self, input_ready_callback: Callable[[], None]) -> Iterator[None]:
        with super().attach(input_ready_callback):
            os.set_blocking(self.fileno(), True)
            yield

    @contextlib.contextmanager
    def detach(self) -> Iterator[None]:
        try:
            with super().detach():
                yield
        finally:
            os.set_blocking(self.fileno(), True)

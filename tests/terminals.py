"""The installed command on a pseudo-terminal."""

import contextlib
import os
import subprocess

from tests.lab import MULLBOT, until


class OnScreen:
    def __init__(self, lab, *arguments):
        self._keyboard, self._terminal = os.openpty()
        os.set_blocking(self._keyboard, False)
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), self._terminal)
        argv = [MULLBOT, *arguments, "--config", lab.config_path]
        self.child = subprocess.Popen(argv, env=lab.env, cwd=lab.folder, start_new_session=True, **streams)
        lab.children.append(self.child)
        self._shown, self._seen = b"", 0

    @property
    def text(self):
        with contextlib.suppress(OSError):
            while piece := os.read(self._keyboard, 65536):
                self._shown += piece
        return self._shown.decode(errors="replace")

    async def shows(self, text):
        await until(lambda: text in self.text[self._seen :], 30, lambda: f"{text!r} in {self.text}")
        self._seen = self.text.index(text, self._seen) + len(text)

    async def answer(self, question, typed):
        await self.shows(question)
        os.write(self._keyboard, f"{typed}\n".encode())

    async def exit_code(self):
        await until(lambda: self.text and self.child.poll() is not None, 30, lambda: f"the exit: {self.text}")
        assert "Traceback" not in self.text
        assert os.get_blocking(self._terminal), "the shell gets its terminal back as it was"
        os.close(self._terminal)
        os.close(self._keyboard)
        self._keyboard = -1
        return self.child.returncode

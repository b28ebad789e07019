"""`mullbot chat` on a terminal."""

import re

from tests.standins.model import Reply
from tests.terminals import OnScreen


async def test_an_answer_larger_than_the_terminals_buffer_is_shown_whole(lab):
    lab.configure(platforms=())
    lab.env |= {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1"}
    words = [f"word{number}." for number in range(4000)]
    lab.model.script.append(Reply(" ".join(words), piece=100_000))
    screen = OnScreen(lab, "chat")
    await screen.answer("Type a message", "go")
    for word in words[::500]:
        await screen.shows(word)
    await screen.answer("Type a message", "\x04")
    assert await screen.exit_code() == 0
    assert set(words) <= set(re.findall(r"word\d+\.", screen.text))

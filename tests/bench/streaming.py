"""A long answer, and long reasoning before a short one, streamed with previews on each surface."""

import asyncio

from tests.bench.chats import answer, open_chat
from tests.bench.texts import Texts
from tests.lab import defaults

USUAL_LENGTH = 10_000
STREAM = {"piece": 20, "pace": 0.003}  # about ten times as fast as a quick model


async def stream(surface, kind, length):
    texts = Texts()
    long, short = texts.document(length), texts.document(600)
    async with open_chat(surface, defaults(reasoningDefault="stream", thinkingDefault="high")) as chat:
        chat.lab.model.script.append(answer(long, **STREAM) if kind == "answer" else answer(short, long, **STREAM))
        cpu, previews = await chat.meter.at_rest(), chat.previews()
        await chat.ask("Tell me all about it.")
        cpu = await chat.meter.at_rest() - cpu
        assert chat.previews() > previews or length < USUAL_LENGTH
        return {f"{surface}_{kind}_cpu_ms": cpu, f"{surface}_{kind}_peak_mb": chat.meter.peak_mb()}


async def measure(size):
    """The surfaces run side by side, each on a bot of its own, because they mostly wait."""
    figures = {"characters": (length := size.of(USUAL_LENGTH))}
    for kind in ("answer", "reasoning")[: size.fixed(2)]:
        surfaces = ("telegram", "discord", "web", "screen")
        for found in await asyncio.gather(*(stream(surface, kind, length) for surface in surfaces)):
            figures |= found
    return figures

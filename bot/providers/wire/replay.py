"""Puts an assistant message back together in the order in which the model wrote it."""

from bot.core.transcript import Message
from bot.providers.traits import Json

# Holds a tool call's place among stored blocks. The calls themselves come from the message, so that a call which
# the agent dropped is not sent without a result.
CALL = "call"


def restore(message: Message, text: Json, calls: list[Json]) -> list[Json]:
    """The stored blocks with `calls` in their places, or, where none were stored, `text` and then `calls`."""
    if not message.replay:
        return [text, *calls] if message.text.strip() else calls
    waiting = iter(calls)
    blocks = [next(waiting, None) if block == CALL else block for block in message.replay]
    return [*filter(None, blocks), *waiting]

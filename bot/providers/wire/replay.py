"""Puts an assistant message back together in the order in which the model wrote it."""

from collections.abc import Sequence

from bot.providers.traits import Json

# Holds a tool call's place among stored blocks. The calls themselves come from the message, so that a call which
# the agent dropped is not sent without a result.
CALL = "call"


def restore(stored: Sequence[Json | str] | None, text: Json | None, calls: list[Json]) -> list[Json]:
    """The stored blocks with `calls` in their places, or, where none were stored, `text` and then `calls`."""
    if not stored:
        return [text, *calls] if text else calls
    waiting = iter(calls)
    blocks = [next(waiting, None) if isinstance(block, str) else block for block in stored]
    return [*filter(None, blocks), *waiting]

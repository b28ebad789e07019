"""The model that answers when there is no key: it shows what it received, so that every bubble can be tried."""

import re
from collections.abc import AsyncGenerator

import msgspec

from bot.core.events import ReasoningDelta, TextDelta, Usage
from bot.core.models import Completion, ModelCall, ModelEvent
from bot.core.transcript import Message, ToolCall
from bot.providers.wire.history import new_call_id, picture_type

READ = re.compile(r"^read +(\S.*)", re.IGNORECASE | re.MULTILINE)
INTRODUCTION = (
    "I am the built-in echo model, not a real one. To add one, put a key such as `ANTHROPIC_API_KEY` or "
    "`OPENAI_API_KEY` in `.env` and start again."
)


def _fenced(text: str) -> str:
    """In a code block, reasoning tags and Markdown stay as they were typed."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"


async def echo(call: ModelCall) -> AsyncGenerator[ModelEvent, None]:
    last, text, calls = call.messages[-1], "", []
    asked = READ.search(last.text) if last.role == "user" else None
    if asked and any(tool.name == "read" for tool in call.tools):
        plan = "call the read tool"
        calls.append(ToolCall(new_call_id(), "read", msgspec.json.encode({"path": asked[1].strip()}).decode()))
    elif last.role == "tool":
        plan = "show the tool's result"
        text = f"The read tool {'failed' if last.failed else 'returned'}:\n{_fenced(last.text)}"
    else:
        plan = "show what I received"
        text = f"{INTRODUCTION}\n\nAt thinking level {call.thinking}, I received:\n{_fenced(last.text)}"
        for picture in (attachment.picture for attachment in last.attachments if attachment.picture):
            text += f"\n\nWith it came a picture: {picture_type(picture)}, {len(picture):,} bytes."
    reasoning = "" if call.thinking == "off" else f"My thinking level is {call.thinking}, and I will {plan}."
    if reasoning:
        yield ReasoningDelta(reasoning)
    if text:
        yield TextDelta(text)
    yield Completion(Message("assistant", text, reasoning, tuple(calls), model=call.model.ref), Usage())

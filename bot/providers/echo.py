"""The model that answers when there is no key: it shows what it received, so that every bubble can be tried."""

import re
from collections.abc import AsyncGenerator

import msgspec

from bot.core.events import ReasoningDelta, TextDelta, Usage
from bot.core.language import N_, _
from bot.core.models import Completion, ModelCall, ModelEvent
from bot.core.transcript import Message, ToolCall
from bot.providers.wire.history import new_call_id, picture_type

READ = re.compile(r"^read +(\S.*)", re.IGNORECASE | re.MULTILINE)
INTRODUCTION = N_(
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
        plan = N_("My thinking level is {level}, and I will call the read tool.")
        calls.append(ToolCall(new_call_id(), "read", msgspec.json.encode({"path": asked[1].strip()}).decode()))
    elif last.role == "tool":
        plan = N_("My thinking level is {level}, and I will show the tool's result.")
        heading = _("The read tool failed:") if last.failed else _("The read tool returned:")
        text = f"{heading}\n{_fenced(last.text)}"
    else:
        plan = N_("My thinking level is {level}, and I will show what I received.")
        heading = _("At thinking level {level}, I received:", level=call.thinking)
        text = f"{_(INTRODUCTION)}\n\n{heading}\n{_fenced(last.text)}"
        for picture in (attachment.picture for attachment in last.attachments if attachment.picture):
            text += "\n\n" + _(
                "With it came a picture: {type}, {count:,} bytes.", type=picture_type(picture), count=len(picture)
            )
    reasoning = "" if call.thinking == "off" else _(plan, level=call.thinking)
    if reasoning:
        yield ReasoningDelta(reasoning)
    if text:
        yield TextDelta(text)
    yield Completion(Message("assistant", text, reasoning, tuple(calls), model=call.model.ref), Usage())

"""A turn of many tool calls, one after another, with `/verbose full`. The shell that `exec` starts is not counted."""

from tests.bench.chats import answer, open_chat
from tests.bench.texts import Texts
from tests.lab import defaults
from tests.standins.model import Reply

CALLS = {"read": lambda path: {"path": path}, "exec": lambda path: {"command": f"cat {path}"}}


async def turns(surface, size):
    texts, figures = Texts(), {}
    paths = [f"notes{number}.md" for number in range(size.of(4))]
    async with open_chat(surface, defaults(elevatedDefault="full", verboseDefault="full")) as chat:
        for path in paths:
            (chat.lab.workspace / path).write_text(content := texts.document(2000))

        async def turn(tool):
            await chat.command("/new")
            chat.lab.model.script.extend(Reply(tools=[(tool, CALLS[tool](path))]) for path in paths)
            chat.lab.model.script.append(answer("I have read them."))
            await chat.ask("Read my notes.")
            assert content[-20:].strip() in chat.lab.model.calls[-1].messages[-1]["content"]

        for tool in CALLS:
            await turn(tool)
            figures |= await chat.meter.cost(f"{surface}_{tool}_turn", turn, [tool] * size.fixed(5))
    return figures


async def measure(size):
    figures = {"tool_calls": size.of(4)}
    for surface in ("telegram", "discord", "web")[: size.fixed(3)]:
        figures |= await turns(surface, size)
    return figures

"""The embedded runtime: asks the model, runs the tools that it calls, and repeats until it answers."""

import asyncio
from collections.abc import AsyncGenerator, Iterator
from contextlib import aclosing

from bot.agent.caller import Caller
from bot.agent.context import Context, opening_messages, tool_output_limit
from bot.agent.endings import ending, too_many_steps
from bot.agent.persona import Persona
from bot.core.errors import RunFailed
from bot.core.events import AgentEvent, Checkpoint, Recorded, Restart, ToolStarted
from bot.core.models import Catalog, Completion, Fault, ModelError
from bot.core.runs import Run
from bot.core.transcript import Exchange, Message
from bot.tools.tool import ToolContext
from bot.tools.toolbox import Invocation, invoke


async def run_loop(run: Run, persona: Persona, catalog: Catalog) -> AsyncGenerator[AgentEvent, None]:
    current = list(run.progress)
    for message in opening_messages(run):
        yield _record(current, message)
    await persona.toolbox.shelf.stocked()
    context = Context(persona.prompt.text(run.room_prompt), persona.toolbox.offered(run.rights), run.history, current)
    caller = Caller(run, persona, catalog, context)
    steps = sum(1 for message in current if message.calls)
    while True:
        try:
            async with aclosing(caller.reply()) as events:
                async for event in events:
                    if isinstance(event, Completion):
                        completion = event
                    else:
                        yield event
        except ModelError as error:
            if error.fault in (Fault.REFUSED, Fault.CONTEXT):
                yield Recorded(Message("assistant", "", failed=True))
            raise RunFailed(str(error), error.fault) from error
        message = completion.message
        if not message.calls:
            break
        if message.text:
            yield Restart()
        if steps >= persona.defaults.max_tool_steps:
            raise too_many_steps(steps)
        steps += 1
        yield _record(current, message)
        invocations = [persona.toolbox.prepare(call, run.rights) for call in message.calls]
        tool_context = ToolContext(run, persona.workspace, tool_output_limit(caller.model), persona.redact)
        async with aclosing(_run_step(invocations, tool_context, current)) as step:
            async for event in step:
                yield event
    if message.text or message.reasoning:
        yield Recorded(message)
    for event in ending(caller.model, message.text, completion.cut):
        yield event


async def _run_step(
    invocations: list[Invocation], context: ToolContext, current: Exchange
) -> AsyncGenerator[AgentEvent, None]:
    for invocation in invocations:
        yield ToolStarted(invocation.summary)
    yield Checkpoint()
    for batch in _batches(invocations):
        tasks = [asyncio.create_task(invoke(invocation, context)) for invocation in batch]
        try:
            for invocation, task in zip(batch, tasks, strict=True):
                result = await task
                yield result
                yield _record(current, Message("tool", result.output, call_id=invocation.call.id, failed=result.failed))
        finally:
            for task in tasks:
                task.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)
    yield Checkpoint()


def _batches(invocations: list[Invocation]) -> Iterator[list[Invocation]]:
    """Neighbouring independent calls run together; any other runs alone, in its place."""
    batch: list[Invocation] = []
    for invocation in invocations:
        if batch and not (invocation.independent and batch[-1].independent):
            yield batch
            batch = []
        batch.append(invocation)
    yield batch


def _record(current: Exchange, message: Message) -> Recorded:
    current.append(message)
    return Recorded(message)

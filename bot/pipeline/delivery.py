"""Empties outboxes in order. This is the one layer that retries a send."""

import asyncio
import contextlib
import logging
from collections import Counter
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial

from bot.core.errors import OutcomeUnknown, PlatformError, Refused, RetryLater
from bot.core.messages import Address, Bubble, BubbleKind
from bot.core.store import Batch
from bot.pipeline.bubbles import merged
from bot.pipeline.context import Channel, Context, Tasks

log = logging.getLogger(__name__)

FIRST_BACKOFF, LONGEST_BACKOFF = 0.25, 30.0
GATHERING_SECONDS = 0.25
MOST_UNSURE_TRIES = 3  # each may have posted the message
UNDELIVERED = "I had an answer, but this chat's platform refused it ({}). Please ask again."


class Abandoned(Exception):
    """The outbox is someone else's now, or this process is stopping."""


class Delivery:
    def __init__(self, context: Context, on_idle: Callable[[], None]) -> None:
        self._context, self._on_idle = context, on_idle
        self._tasks = Tasks()
        self._busy: Counter[tuple[str, str]] = Counter()
        self._draining, self._closed = asyncio.Event(), asyncio.Event()

    def start(self, batch: Batch | None) -> None:
        if batch:
            address = batch.bubbles[0].address
            self._busy[address.channel, address.chat] += 1
            self._tasks.start(self._empty(batch, address))

    def is_busy(self, address: Address) -> bool:
        return (address.channel, address.chat) in self._busy

    async def take_ready(self, channel: str) -> None:
        store = self._context.store
        while True:
            tickets = await store.tickets("outbox", channel, 100)
            for outcome in await asyncio.gather(*(store.claim(ticket, take_job=False) for ticket in tickets)):
                self.start(outcome.batch)

    async def drain(self, sending_seconds: float, landing_seconds: float) -> None:
        """Sends what needs no waiting, then lets sends in flight land so that they are not repeated."""
        self._draining.set()
        await self._tasks.wait(sending_seconds)
        self._closed.set()
        await self._tasks.wait(landing_seconds)
        await self._tasks.cancel()

    async def _empty(self, batch: Batch, address: Address) -> None:
        key, channel = (address.channel, address.chat), self._context.channels[address.channel]
        try:
            with contextlib.suppress(Abandoned):
                await Courier(self._context, channel, batch, self._draining, self._closed).deliver_all()
        finally:
            self._busy[key] -= 1
            if not self._busy[key]:
                del self._busy[key]
            self._on_idle()


class Courier:
    """Holds one chat's outbox until it is empty."""

    def __init__(
        self, context: Context, channel: Channel, batch: Batch, draining: asyncio.Event, closed: asyncio.Event
    ) -> None:
        self._store, self._channel, self._batch = context.store, channel, batch
        self._draining, self._closed = draining, closed
        self._gate, self._chat = channel.adapter.gate, batch.bubbles[0].address.chat
        self._has_waited = False

    async def deliver_all(self) -> None:
        while True:
            bubble, count = self._batch.bubbles[0], 1
            is_behind = self._has_waited or not self._gate.has_spare(self._chat)
            if is_behind and bubble.kind is BubbleKind.TOOL and not self._batch.parts_sent:
                await self._let_tool_bubbles_gather()
                bubble, count = merged(self._batch.bubbles)
            await self._deliver(bubble)
            await self._acknowledge(count)

    async def _let_tool_bubbles_gather(self) -> None:
        """They leave the chat's last allowance to the answer, unless something is already waiting behind them."""
        await self._wait_for_gate()
        while not self._gate.has_spare(self._chat) and self._batch.bubbles[-1].kind is BubbleKind.TOOL:
            await self._pause(GATHERING_SECONDS)
            await self._acknowledge(0)

    async def _acknowledge(self, count: int) -> None:
        batch = (await self._store.acknowledge(self._batch, count)).batch
        if not batch:
            raise Abandoned
        self._batch = batch

    async def _deliver(self, bubble: Bubble) -> None:
        try:
            if bubble.kind is not BubbleKind.RETRACT:
                await self._send(bubble, self._batch.parts_sent)
            elif previews := self._channel.previews:
                await self._call(partial(previews.retract_preview, bubble.address, bubble.text), is_paced=False)
        except PlatformError as error:
            log.warning("A %s for %s chat %s was given up: %s", bubble.kind, bubble.address.channel, self._chat, error)
            if bubble.kind is BubbleKind.ANSWER and isinstance(error, Refused):
                notice = Bubble(f"{bubble.id}!", bubble.address, BubbleKind.NOTICE, UNDELIVERED.format(error))
                with contextlib.suppress(PlatformError):
                    await self._send(notice, 0)

    async def _send(self, bubble: Bubble, parts_sent: int) -> None:
        adapter = self._channel.adapter
        try:
            parts = adapter.render(bubble)
        except Exception:
            log.exception("A bubble could not be rendered, and goes as plain text.")
            parts = adapter.render(replace(bubble, kind=BubbleKind.NOTICE))
        for index in range(parts_sent, len(parts)):
            if index > parts_sent and not await self._store.note_parts_sent(self._batch, index):
                raise Abandoned
            await self._call(partial(adapter.send, bubble.address, parts[index], f"{bubble.id}:{index}"))

    async def _call(self, call: Callable[[], Awaitable[None]], *, is_paced: bool = True) -> None:
        backoff, unsure_tries = FIRST_BACKOFF, 0
        while True:
            await self._wait_for_gate()
            if is_paced and (turn := self._gate.spend(self._chat)):
                await self._pause(turn)
            if self._closed.is_set() or not await self._store.leases.holds(self._batch.lease):
                raise Abandoned
            try:
                return await call()
            except Refused:
                raise
            except RetryLater as error:
                wait, cause = error.seconds or backoff, str(error)
            except Exception as error:
                if not isinstance(error, OutcomeUnknown):
                    log.exception("A send failed unexpectedly.")
                if (unsure_tries := unsure_tries + 1) == MOST_UNSURE_TRIES:
                    raise OutcomeUnknown(str(error)) from error
                wait, cause = backoff, f"{error}; it may arrive twice"
            log.warning("A send to chat %s is tried again in %.1f s: %s", self._chat, wait, cause)
            self._gate.hold(self._chat, wait)
            backoff = min(2 * backoff, LONGEST_BACKOFF)

    async def _wait_for_gate(self) -> None:
        while delay := self._gate.delay(self._chat):
            self._has_waited = True
            await self._pause(delay)

    async def _pause(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._draining.wait()
            raise Abandoned

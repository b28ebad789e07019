"""The store: sessions, inboxes and outboxes on Redis. Each write is one Lua script."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Sequence
from typing import Any

from bot.core.errors import SetupError
from bot.core.messages import Address, Bubble
from bot.core.runs import Turn
from bot.core.store import EVERY_SESSION, Acceptance, Batch, Grants, Outcome, Progress, Queue, Ticket, View
from state import codec
from state.endpoint import PATIENCE
from state.feeds import ReadyStream, published
from state.leases import RedisLeases
from state.link import Link
from state.pairing import RedisPairing

SEEN_SECONDS = 48 * 3600  # Telegram keeps an unconfirmed update for 24 hours
FAREWELL_SECONDS = PATIENCE / 5


class RedisMemo:
    def __init__(self, link: Link, owner: str) -> None:
        self._link, self._key = link, f"{link.prefix}memo:{owner}"

    async def get(self, name: str) -> str | None:
        value: bytes | None = await self._link.call("HGET", self._key, name)
        return None if value is None else value.decode()

    async def set(self, name: str, value: str) -> None:
        await self._link.call("HSET", self._key, name, value)


class RedisStore:
    def __init__(self, link: Link, most_transcript_bytes: int) -> None:
        self._link, self._most_transcript_bytes = link, most_transcript_bytes
        self._changed: asyncio.Queue[str] = asyncio.Queue()
        self._streams: dict[str, ReadyStream] = {}
        self.leases = RedisLeases(link, on_loss=lambda: self._changed.put_nowait(EVERY_SESSION))
        self.pairing = RedisPairing(link)

    @contextlib.asynccontextmanager
    async def working(self) -> AsyncIterator[None]:
        """Makes this process one of the workers, and at the end hands back whatever it still holds."""
        upkeep = [
            asyncio.create_task(self.leases.keep(await self.leases.join())),
            asyncio.create_task(self._relay_changes()),
        ]
        try:
            yield
        finally:
            for task in upkeep:
                task.cancel()
            await asyncio.wait(upkeep)
            for stream in self._streams.values():
                await stream.close()
            with contextlib.suppress(TimeoutError):  # Redis is away, and the leases will run out by themselves
                await asyncio.wait_for(self.leases.leave(), FAREWELL_SECONDS)

    def memo(self, owner: str) -> RedisMemo:
        return RedisMemo(self._link, owner)

    async def bind_account(self, channel: str, account: str) -> None:
        key, field = f"{self._link.prefix}meta", f"account:{channel}"
        await self._link.call("HSETNX", key, field, account)
        if (owner := (await self._link.call("HGET", key, field)).decode()) != account:
            raise SetupError(
                f"The data under the key prefix {self._link.prefix[:-1]!r} belongs to the {channel} bot {owner}, but "
                f"this token is for the bot {account}. Use that bot's token, or give this one its own state.keyPrefix."
            )

    async def view(self, session: str, sender_key: str = "", group_key: str = "") -> View:
        op = {"session": session, "sender": sender_key, "group": group_key}
        fields, (sender, group), waiting = await self._link.run("view", op)
        return View(codec.read_session(fields), Grants(bool(sender), sender == b"admin", bool(group)), waiting)

    async def senders_waiting(self, session: str) -> list[str]:
        entries = await self._link.call("LRANGE", f"{self._link.prefix}inbox:{session}", 0, -1)
        return [sender for sender in map(codec.sender_of, entries) if sender]

    async def is_settled(self, session: str, address: Address) -> bool:
        queues = (f"inbox:{session}", codec.outbox_of(address))
        return not await self._link.call("EXISTS", *(self._link.prefix + queue for queue in queues))

    async def accept(self, acceptance: Acceptance, *, take_job: bool) -> Outcome:
        op = {
            "id": acceptance.id,
            "seen_seconds": SEEN_SECONDS,
            "session": acceptance.session,
            "revision": False if acceptance.revision is None else acceptance.revision,
            "changes": acceptance.changes,
            "stop": acceptance.stop or False,
            "reset": acceptance.reset,
            **codec.bubble_fields(acceptance.bubbles),
        }
        if acceptance.turn:
            op["turn"] = codec.turn_entry(acceptance.turn)
        return await self._write("accept", op, take_job)

    async def tickets(self, queue: Queue, channel: str, most: int) -> list[Ticket]:
        key = self.leases.stream(queue, channel)
        return await self._streams.setdefault(key, ReadyStream(self._link.endpoint, key)).read(most)

    async def claim(self, ticket: Ticket, *, take_job: bool) -> Outcome:
        op = {"stream": ticket.stream, "entry": ticket.entry, "queue": ticket.queue}
        return await self._write("claim", op, take_job)

    async def checkpoint(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble]
    ) -> Outcome:
        return await self._write("checkpoint", self._run_fields(turn, lease, revision, progress, bubbles))

    async def finish(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble], *, take_job: bool
    ) -> Outcome:
        return await self._write("finish", self._run_fields(turn, lease, revision, progress, bubbles), take_job)

    async def note_parts_sent(self, batch: Batch, count: int) -> bool:
        return bool(await self._link.run("note_parts", self._batch_fields(batch, count)))

    async def acknowledge(self, batch: Batch, count: int) -> Outcome:
        return await self._write("acknowledge", self._batch_fields(batch, count))

    async def changed_sessions(self) -> AsyncIterator[str]:
        while True:
            yield await self._changed.get()

    async def expire_transcripts(self, idle_seconds: float) -> None:
        start = b"0"
        while start:
            start = await self._link.run("expire_transcripts", {"from": start.decode(), "idle_ms": idle_seconds * 1000})

    async def _relay_changes(self) -> None:
        async for session in published(self._link.endpoint, f"{self._link.prefix}changed:{self.leases.process}"):
            self._changed.put_nowait(session)

    def _run_fields(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble]
    ) -> dict[str, Any]:
        op = {"session": turn.session, "lease": lease, "revision": revision, "most_bytes": self._most_transcript_bytes}
        return op | codec.progress_fields(progress) | codec.bubble_fields(bubbles)

    @staticmethod
    def _batch_fields(batch: Batch, count: int) -> dict[str, Any]:
        return {"outbox": codec.outbox_of(batch.bubbles[0].address), "lease": batch.lease, "count": count}

    async def _write(self, script: str, op: dict[str, Any], take_job: bool = False) -> Outcome:
        token, channels = self.leases.token(), self.leases.channels
        op |= {"token": token, "runs": channels if take_job else "", "sends": channels}
        return codec.read_outcome(await self._link.run(script, op), token)

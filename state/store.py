"""The store: sessions, inboxes and outboxes on Redis. Each write is one Lua script."""

import asyncio
import contextlib
import math
from collections.abc import AsyncIterator, Sequence
from typing import Any

import msgspec

from bot.core.errors import SetupError
from bot.core.messages import Address, Bubble
from bot.core.runs import Turn
from bot.core.store import (
    EVERY_SESSION,
    Acceptance,
    Batch,
    Grants,
    Outcome,
    Overheard,
    Preference,
    Progress,
    Queue,
    Spending,
    Ticket,
    View,
)
from state import codec
from state.asking import PATIENCE
from state.feeds import ReadyStream, published
from state.leases import RedisLeases
from state.link import Link
from state.memo import RedisMemo
from state.pairing import RedisPairing
from state.set_aside import SetAside
from state.usage import read_spending, today

SEEN_SECONDS = 48 * 3600  # Telegram keeps an unconfirmed update for 24 hours
OVERHEARD_SECONDS = 7 * 24 * 3600
FAREWELL_SECONDS = PATIENCE / 5


class RedisStore:
    def __init__(self, link: Link, most_transcript_bytes: int) -> None:
        self.link, self._most_transcript_bytes = link, most_transcript_bytes
        self._changed: asyncio.Queue[str] = asyncio.Queue()
        self._streams: dict[str, ReadyStream] = {}
        self.leases = RedisLeases(link, on_loss=lambda: self._changed.put_nowait(EVERY_SESSION))
        self.pairing = RedisPairing(link)
        self.set_aside = SetAside(link)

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
        return RedisMemo(self.link, owner)

    async def bind_account(self, channel: str, account: str) -> None:
        await self.link.call("HSETNX", f"{self.link.prefix}meta", f"account:{channel}", account)
        await self.check_account(channel, account)

    async def check_account(self, channel: str, account: str) -> None:
        stored = await self.link.call("HGET", f"{self.link.prefix}meta", f"account:{channel}")
        if stored and (owner := stored.decode()) != account:
            raise SetupError(
                f"The data under the key prefix {self.link.prefix[:-1]!r} belongs to the {channel} bot {owner}, but "
                f"this token is for the bot {account}. Use that bot's token, or give this one its own state.keyPrefix."
            )

    async def view(self, session: str, sender_key: str = "", group_key: str = "") -> View:
        op = {"session": session, "sender": sender_key, "group": group_key}
        fields, (sender, group), waiting, (chosen, client) = await self.link.run("view", op)
        grants = Grants(bool(sender), sender == b"admin", bool(group))
        preference = Preference((chosen or b"").decode(), (client or b"").decode())
        return View(codec.read_session(fields), grants, waiting, preference)

    async def inbox(self, session: str) -> list[Turn | None]:
        entries = await self.link.call("LRANGE", f"{self.link.prefix}inbox:{session}", 0, -1)
        return [None if entry == b"reset" else codec.read_turn(entry) for entry in entries]

    async def spending(self, sender_key: str) -> Spending:
        return read_spending(await self.link.run("spending", {"sender": sender_key, "day": today()}))

    async def overhear(self, room_key: str, message: Overheard, most: int, needed_grant: str) -> None:
        op = {"room": room_key, "most": most, "seconds": OVERHEARD_SECONDS, "grant": needed_grant}
        start = f'{{"id":{codec.to_json(message.id)},'
        await self.link.run("overhear", op | {"message": bool(message.text) and codec.to_json(message), "start": start})

    async def overheard(self, room_key: str) -> list[Overheard]:
        entries = await self.link.call("LRANGE", f"{self.link.prefix}overheard:{room_key}", 0, -1)
        return [msgspec.json.decode(entry, type=Overheard) for entry in entries]

    async def put(self, name: str, value: bytes, seconds: float) -> None:
        await self.link.call("SET", f"{self.link.prefix}value:{name}", value, "PX", math.ceil(seconds * 1000))

    async def get(self, name: str) -> bytes | None:
        value: bytes | None = await self.link.call("GET", f"{self.link.prefix}value:{name}")
        return value

    async def discard(self, name: str) -> None:
        await self.link.call("UNLINK", f"{self.link.prefix}value:{name}")

    async def is_delivered(self, address: Address) -> bool:
        return not await self.link.call("EXISTS", self.link.prefix + codec.outbox_of(address))

    async def accept(self, acceptance: Acceptance, *, take_job: bool) -> Outcome:
        return await self._write(
            "accept", codec.acceptance_fields(acceptance) | {"seen_seconds": SEEN_SECONDS}, take_job
        )

    async def post(self, bubble: Bubble) -> None:
        op = codec.acceptance_fields(Acceptance(bubble.id, "", bubbles=[bubble])) | {"seen_seconds": SEEN_SECONDS}
        # Offering to send on no channel leaves the outbox to whoever reads the ready stream.
        await self.link.run("accept", op | {"token": self.leases.token(), "sends": ""})

    async def tickets(self, queue: Queue, channel: str, most: int) -> list[Ticket]:
        key = self.leases.stream(queue, channel)
        return await self._streams.setdefault(key, ReadyStream(self.link.endpoint, key)).read(most)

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
        return bool(await self.link.run("note_parts", self._batch_fields(batch, count)))

    async def acknowledge(self, batch: Batch, count: int, rest: float = 0.0) -> Outcome:
        return await self._write("acknowledge", self._batch_fields(batch, count) | {"rest_ms": int(rest * 1000)})

    async def changed_sessions(self) -> AsyncIterator[str]:
        while True:
            yield await self._changed.get()

    async def expire_transcripts(self, idle_seconds: float) -> None:
        start = b"0"
        while start:
            start = await self.link.run("expire_transcripts", {"from": start.decode(), "idle_ms": idle_seconds * 1000})

    async def _relay_changes(self) -> None:
        async for session in published(self.link.endpoint, f"{self.link.prefix}changed:{self.leases.process}"):
            self._changed.put_nowait(session)

    def _run_fields(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble]
    ) -> dict[str, Any]:
        op = {"session": turn.session, "lease": lease, "revision": revision, "most_bytes": self._most_transcript_bytes}
        return op | codec.progress_fields(turn, progress) | codec.bubble_fields(bubbles)

    @staticmethod
    def _batch_fields(batch: Batch, count: int) -> dict[str, Any]:
        return {"outbox": codec.outbox_of(batch.bubbles[0].address), "lease": batch.lease, "count": count}

    async def _write(self, script: str, op: dict[str, Any], take_job: bool = False) -> Outcome:
        token, channels = self.leases.token(), self.leases.channels
        op |= {"token": token, "runs": channels if take_job else "", "sends": channels, "day": today()}
        return codec.read_outcome(await self.link.run(script, op), token)

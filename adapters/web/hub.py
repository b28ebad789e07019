"""Hands news from every process to this one's sockets. It subscribes only while a socket is open."""

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import AsyncIterator, Iterator

import msgspec

from adapters.web.peer import Peer, event_frame
from bot.core.control import ChatLog, Directory
from bot.core.store import EVERY_SESSION

GATHERING_SECONDS = 0.05
SUBSCRIBING_SECONDS = 2
RESYNC = event_frame("resync", b"{}")


class Hub:
    def __init__(self, directory: Directory, log: ChatLog) -> None:
        self._directory, self._log = directory, log
        self._watched: dict[Peer, str] = {}
        self._watchers: defaultdict[str, set[Peer]] = defaultdict(set)
        self._feeds: list[asyncio.Task[None]] = []
        self._subscribed = asyncio.Event(), asyncio.Event()

    def __len__(self) -> int:
        return len(self._watched)

    @contextlib.asynccontextmanager
    async def joined(self, peer: Peer) -> AsyncIterator[None]:
        if not self._watched:
            chats, changes = self._subscribed = asyncio.Event(), asyncio.Event()
            self._feeds = [asyncio.create_task(feed) for feed in (self._relay(chats), self._gather(changes))]
        self._watched[peer] = ""
        try:
            try:
                async with asyncio.timeout(SUBSCRIBING_SECONDS):
                    for subscribed in self._subscribed:
                        await subscribed.wait()
            except TimeoutError:  # Redis is away, and a resync follows its return
                pass
            self.watch(peer, EVERY_SESSION)
            yield
        finally:
            self._unwatch(peer)
            del self._watched[peer]
            if not self._watched:
                for feed in self._feeds:
                    feed.cancel()

    def watch(self, peer: Peer, session: str) -> None:
        """Whatever it watches, a peer hears only of sessions that it may see."""
        self._unwatch(peer)
        self._watched[peer] = session
        self._watchers[session].add(peer)

    def _unwatch(self, peer: Peer) -> None:
        session = self._watched[peer]
        self._watchers[session].discard(peer)
        if not self._watchers[session]:
            del self._watchers[session]

    def _audience(self, session: str, creator: str) -> Iterator[Peer]:
        peers = (*self._watchers.get(session, ()), *self._watchers.get(EVERY_SESSION, ()))
        return (peer for peer in peers if peer.operator.may_see(creator))

    def _after_gap(self, subscribed: asyncio.Event) -> None:
        subscribed.set()
        for peers in self._watchers.values():
            for peer in peers:
                peer.send(RESYNC)

    async def _relay(self, subscribed: asyncio.Event) -> None:
        async with contextlib.aclosing(self._log.events()) as events:
            async for event in events:
                if event is None:
                    self._after_gap(subscribed)
                    continue
                frame = event_frame("chat", event.payload)
                for peer in self._audience(event.session, event.creator):
                    peer.send(frame, is_preview=event.is_preview)

    async def _gather(self, subscribed: asyncio.Event) -> None:
        changed: set[str] = set()
        telling: asyncio.Task[None] | None = None
        async with asyncio.TaskGroup() as tasks, contextlib.aclosing(self._directory.touched()) as touched:
            async for session in touched:
                if session == EVERY_SESSION:
                    self._after_gap(subscribed)
                elif session in self._watchers or EVERY_SESSION in self._watchers:
                    changed.add(session)
                    if not telling or telling.done():
                        telling = tasks.create_task(self._tell(changed))

    async def _tell(self, changed: set[str]) -> None:
        while changed:
            await asyncio.sleep(GATHERING_SECONDS)
            sessions = list(changed)
            changed.clear()
            news: defaultdict[Peer, list[str]] = defaultdict(list)
            for session, creator in zip(sessions, await self._directory.creators(sessions), strict=True):
                for peer in self._audience(session, creator):
                    news[peer].append(session)
            for peer, keys in news.items():
                peer.send(event_frame("sessions.changed", msgspec.json.encode({"keys": keys})))

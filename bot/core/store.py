"""What the pipeline asks of durable state. Every call waits out an outage instead of failing."""

from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Literal, Protocol

from bot.core.events import Compacted, Usage
from bot.core.messages import Address, Bubble
from bot.core.runs import Turn
from bot.core.transcript import Exchange, Message

EVERY_SENDER = "*"
EVERY_SESSION = "*"

Queue = Literal["inbox", "outbox"]


@dataclass(frozen=True, slots=True)
class Session:
    overrides: Mapping[str, str]
    changed_at: Mapping[str, int]  # the revision at which each setting was last set or cleared
    revision: int
    stopping: bool
    attempts: int  # runs of the inbox's first turn that began and did not end
    usage: Usage  # since the transcript began
    context: int  # tokens


@dataclass(frozen=True, slots=True)
class Grants:
    """What pairing has added to the configuration."""

    member: bool = False
    admin: bool = False
    group: bool = False


@dataclass(frozen=True, slots=True)
class View:
    session: Session
    grants: Grants
    waiting: int  # turns in the inbox, the running one included


@dataclass(frozen=True, slots=True)
class Acceptance:
    """All that one message changes. It is stored whole, and only once."""

    id: str
    session: str
    revision: int | None = None  # refused as stale if the session has moved on
    changes: Mapping[str, str | None] = field(default_factory=dict)
    stop: str = ""  # whose turns to end: a sender's key, or EVERY_SENDER
    reset: bool = False  # takes effect after the turns that are already waiting
    turn: Turn | None = None
    bubbles: Sequence[Bubble] = ()


@dataclass(slots=True)
class Progress:
    """What a run has produced since it last wrote."""

    messages: list[Message] = field(default_factory=list)
    usage: list[Usage] = field(default_factory=list)
    context: int = 0
    compactions: list[Compacted] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Job:
    lease: str
    turn: Turn
    session: Session
    history: Sequence[Exchange]
    progress: Sequence[Message]


@dataclass(frozen=True, slots=True)
class Batch:
    """The front of one chat's outbox."""

    lease: str
    bubbles: Sequence[Bubble]
    parts_sent: int  # of the first bubble


class Status(StrEnum):
    DONE = "done"
    REPEAT = "repeat"
    STALE = "stale"  # nothing was written, because the session's revision has changed
    LOST = "lost"  # nothing was written, because the lease has passed to someone else


@dataclass(frozen=True, slots=True)
class Outcome:
    """A write also leases to its caller whatever it left ready, which saves a trip through the stream."""

    status: Status
    lease: str  # replaces the lease under which the write was made
    job: Job | None
    batch: Batch | None


@dataclass(frozen=True, slots=True)
class Ticket:
    """A ready inbox or outbox, announced to this process."""

    stream: str
    entry: str
    queue: str


class Leases(Protocol):
    """This process's standing among those that share the store."""

    @property
    def peers(self) -> int: ...

    def serve(self, channel: str) -> None:
        """From now on this process may be given that channel's work."""

    async def holds(self, lease: str) -> bool:
        """Waits, if the process is overdue, until it is known whether the lease still stands."""

    async def win_role(self, role: str) -> str:
        """Waits until no other process has the role, and returns its lease."""

    async def until_lost(self, lease: str) -> None: ...


class Pairing(Protocol):
    async def request(self, sender_key: str, name: str, address: Address) -> str | None:
        """The sender's pending code, made if need be. None while too many strangers are waiting."""

    async def redeem_invitation(self, code: str, sender_key: str) -> bool:
        """Makes the sender an admin if this is the unused first-admin code."""

    async def allow_group(self, group_key: str) -> None: ...


class Store(Protocol):
    @property
    def leases(self) -> Leases: ...

    @property
    def pairing(self) -> Pairing: ...

    async def view(self, session: str, sender_key: str = "", group_key: str = "") -> View: ...

    async def senders_waiting(self, session: str) -> list[str]:
        """Whose turns are in the inbox, in order."""

    async def is_settled(self, session: str, address: Address) -> bool: ...

    async def accept(self, acceptance: Acceptance, *, take_job: bool) -> Outcome: ...

    async def tickets(self, queue: Queue, channel: str, most: int) -> list[Ticket]:
        """Waits for some."""

    async def claim(self, ticket: Ticket, *, take_job: bool) -> Outcome: ...

    async def checkpoint(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble]
    ) -> Outcome: ...

    async def finish(
        self, turn: Turn, lease: str, revision: int, progress: Progress, bubbles: Sequence[Bubble], *, take_job: bool
    ) -> Outcome:
        """Here `progress.messages` is the turn's whole exchange."""

    async def note_parts_sent(self, batch: Batch, count: int) -> bool:
        """False if the lease is lost."""

    async def acknowledge(self, batch: Batch, count: int) -> Outcome:
        """Removes the first `count` bubbles, which may be none, and looks at the outbox afresh."""

    def changed_sessions(self) -> AsyncIterator[str]:
        """The keys of running sessions whose revision moved; EVERY_SESSION when some may have been missed."""

"""An accepted message, and what a runtime is given to answer it."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from bot.core.events import AgentEvent
from bot.core.messages import Address, Rights, Room, Sender
from bot.core.models import Model
from bot.core.transcript import Exchange, Message


@dataclass(frozen=True, slots=True)
class Turn:
    """A message in a session's inbox, with the model and level that were in force when it was sent."""

    id: str
    session: str
    agent: str
    address: Address
    sender: Sender
    prompt: str  # directives stripped, any quote included
    model: str
    thinking: str  # as asked for: each model that is tried remaps it
    revision: int  # of the session's overrides
    sent_at: float
    room: Room | None = None
    rights: Rights = Rights.MEMBER  # when it was sent
    vouched: bool = False  # its surface gave those rights, so access rules cannot change them
    inline: dict[str, str] = field(default_factory=dict)


class Host(Protocol):
    """What may change while a run is going."""

    def setting(self, name: str) -> str:
        """The value now in force of "fast", "verbose", "reasoning", "trace" or "elevated"."""

    async def current_rights(self) -> Rights | None:
        """Asked afresh before a tool runs. None when the sender is no longer admitted."""


@dataclass(frozen=True, slots=True)
class Run:
    turn: Turn
    model: Model
    rights: Rights  # when the run began
    room_prompt: str  # the group's or topic's `systemPrompt`
    history: Sequence[Exchange]
    progress: Sequence[Message]  # what this turn had recorded by its last checkpoint, if it is being taken over
    host: Host


class Runtime(Protocol):
    def run(self, run: Run) -> AsyncGenerator[AgentEvent, None]:
        """Ends after an Answer or raises RunFailed. A stop or a time limit cancels the task that iterates it.

        What was recorded is kept however the run ends, so `history` may hold tool calls that have no result.
        """

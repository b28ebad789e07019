"""What a channel implements. Calls to a platform are tried once and raise a PlatformError: the pipeline retries."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar, runtime_checkable

from bot.core.messages import Address, Bubble, BubbleKind, Inbound, Receipt

Part = TypeVar("Part")

# Returns once the message is stored, waiting out a Redis outage; only then may the platform be acknowledged.
# Calls may overlap: those of one session take effect in the order in which they began.
Receive = Callable[[Inbound], Awaitable[Receipt]]


@dataclass(frozen=True, slots=True)
class Account:
    id: str  # empty for a surface that has no bot account
    notes: tuple[str, ...] = ()  # printed at start


class Gate(Protocol):
    """One rate limit for every call to a chat."""

    def delay(self, chat: str) -> float:
        """Seconds until the chat may get another message."""

    def has_spare(self, chat: str) -> bool:
        """Whether a call that can be dropped, such as a preview, would leave room for the next message."""

    def spend(self, chat: str) -> float:
        """Books one message or edit. Returns the seconds until its turn under the limit on the whole account."""

    def hold(self, chat: str, seconds: float) -> None:
        """Closes the chat for as long as the platform asked."""


class Memo(Protocol):
    """A few durable facts that an adapter keeps for itself."""

    async def get(self, name: str) -> str | None: ...

    async def set(self, name: str, value: str) -> None: ...


class Adapter(Protocol[Part]):
    @property
    def name(self) -> str: ...

    @property
    def gate(self) -> Gate: ...

    async def connect(self) -> Account:
        """Makes sending possible. Raises SetupError for a wrong token, and may be called again after RetryLater."""

    async def listen(self, receive: Receive) -> None:
        """Receives until cancelled, or until its input ends. Only one process at a time listens to a channel."""

    def render(self, bubble: Bubble) -> Sequence[Part]:
        """The platform messages that show a bubble. The same bubble always gives the same parts."""

    async def send(self, address: Address, part: Part, key: str) -> None:
        """`key` is the same on every try of one part."""

    async def close(self) -> None: ...


@runtime_checkable
class ShowsTyping(Protocol):
    @property
    def typing_seconds(self) -> float:
        """How often the indicator needs renewing."""

    async def show_typing(self, address: Address) -> None: ...


@runtime_checkable
class ShowsPreviews(Protocol):
    @property
    def preview_seconds(self) -> float:
        """The least time between two updates of a preview."""

    async def show_preview(self, address: Address, kind: BubbleKind, text: str, handle: str) -> str:
        """Shows as much of the end of `text` as fits. Returns the handle to pass next time; the first is empty."""

    async def retract_preview(self, address: Address, handle: str) -> None: ...

"""What the adapters of a Seat have in common."""

from collections.abc import Sequence

from adapters.pacing import Pacer
from bot.core.channels import Account, Receive
from bot.core.messages import Bubble
from bot.core.seats import Seat


class Seated:
    def __init__(self, seat: Seat) -> None:
        self.seat, self.name, self.gate = seat, seat.address.channel, Pacer()

    async def connect(self) -> Account:
        return Account("")

    async def listen(self, receive: Receive) -> None:
        """Its messages go through the seat."""

    def render(self, bubble: Bubble) -> Sequence[Bubble]:
        return (bubble,)

    async def close(self) -> None:
        """The streams belong to the caller."""


def verdicts(bubble: Bubble) -> tuple[str, str] | None:
    """The commands that approve and deny, if the bubble asks for an approval."""
    commands = [button.command for button in bubble.buttons]
    return (commands[0], commands[1]) if commands and commands[0].startswith("/approve ") else None

"""Failures that cross from one part to another. Each message is a sentence fit to show to a person.

One that may reach a chat is a Phrase.
"""

from bot.core.models import Fault


class SetupError(Exception):
    """Mullbot cannot start or go on. The message names the cause and the fix."""


class RunFailed(Exception):
    """A run ended without an answer. The message names the cause and what to do."""

    def __init__(self, message: str = "", fault: Fault | None = None) -> None:
        super().__init__(message)
        self.fault = fault  # of the model error behind it


class EmptyReply(RunFailed):
    """The model finished, and wrote nothing or only reasoning."""


class PlatformError(Exception):
    """A call to a chat platform did not succeed."""


class RetryLater(PlatformError):
    """The call had no effect. `seconds` is the wait that the platform asked for, if it did."""

    def __init__(self, reason: str, seconds: float | None = None) -> None:
        super().__init__(reason)
        self.seconds = seconds


class Refused(PlatformError):
    """No retry would help: the bot is blocked, or the chat is gone."""


class OutcomeUnknown(PlatformError):
    """The call may have taken effect, so another try could repeat it."""

"""What people should find the same on every chat platform."""

from bot.core.messages import Button

STOP = Button("Stop", "/stop")
NOT_ALLOWED = "You are not allowed to use this bot here."
SPACES = " \t\u00a0"


def without_mention(before: str, spaces_after: str) -> str:
    """What remains of the text up to a removed mention, and of the spaces that followed it."""
    if not spaces_after:
        return before.rstrip(SPACES)
    return before + spaces_after if before and not before[-1].isspace() else before

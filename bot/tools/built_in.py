"""The tools that come with Mullbot."""

from collections.abc import Iterable

from bot.tools.read import READ
from bot.tools.tool import AnyTool


def register_tools() -> Iterable[AnyTool]:
    return (READ,)

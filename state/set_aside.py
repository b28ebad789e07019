"""Messages that crashed their process again and again."""

from bot.core.runs import Turn
from state.codec import read_turn, to_json
from state.link import Link


class SetAside:
    def __init__(self, link: Link) -> None:
        self._link, self._key = link, f"{link.prefix}set-aside"

    async def turns(self) -> list[Turn]:
        return sorted(map(read_turn, await self._link.call("HVALS", self._key)), key=lambda turn: turn.sent_at)

    async def retry(self, turn: Turn) -> None:
        await self._link.run("retry_set_aside", {"id": to_json(turn.id), "session": turn.session})

    async def drop(self, turn: Turn) -> None:
        await self._link.call("HDEL", self._key, to_json(turn.id))

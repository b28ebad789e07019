"""Recognises the later parts of a long paste or an album as they arrive. `joining` then makes them one turn."""

import asyncio
from dataclasses import dataclass, replace

from bot.core.messages import Attachment, Inbound
from bot.pipeline.joining import PART_SECONDS

ALBUM_SECONDS = 10 * PART_SECONDS  # an album has up to ten parts
SENT_WITHIN_SECONDS = 3  # a backlog arrives all at once, so only the platform's own times tell a paste in it

Key = tuple[str, str, str]  # session, sender and album


@dataclass(slots=True)
class Whole:
    """A message of several parts."""

    latest: Inbound
    is_refused: bool = False
    timer: asyncio.TimerHandle | None = None


class Parts:
    def __init__(self) -> None:
        self._unfinished: dict[Key, Whole] = {}
        self._unclaimed: dict[Key, list[Attachment]] = {}  # of albums whose mention may be on a later part

    def continued_by(self, session: str, inbound: Inbound, *, is_command: bool) -> Whole | None:
        whole = self._unfinished.get(_key(session, inbound))
        if not whole or inbound.edits:
            return None
        is_soon = inbound.sent_at - whole.latest.sent_at <= SENT_WITHIN_SECONDS
        is_rest_of_paste = is_soon and not is_command and inbound.forwarded == whole.latest.forwarded
        return whole if inbound.album or is_rest_of_paste else None

    def expect_more(self, session: str, inbound: Inbound, continued: Whole | None) -> Whole | None:
        """Returns the whole that this message is a part of, if any."""
        if inbound.edits:
            return None
        key = _key(session, inbound)
        if (earlier := self._unfinished.pop(key, None)) and earlier.timer:
            earlier.timer.cancel()
        if not inbound.more_follows:
            return continued
        whole = self._unfinished[key] = continued or Whole(inbound)
        whole.latest = inbound
        whole.timer = asyncio.get_running_loop().call_later(PART_SECONDS, self._unfinished.pop, key)
        return whole

    def keep_for_mention(self, session: str, inbound: Inbound) -> None:
        if inbound.album and not inbound.edits:
            if (key := _key(session, inbound)) not in self._unclaimed:
                asyncio.get_running_loop().call_later(ALBUM_SECONDS, self._unclaimed.pop, key, None)
            self._unclaimed.setdefault(key, []).extend(inbound.attachments)

    def with_kept(self, session: str, inbound: Inbound) -> Inbound:
        kept = self._unclaimed.pop(_key(session, inbound), None) if inbound.album and not inbound.edits else None
        return replace(inbound, attachments=(*kept, *inbound.attachments)) if kept else inbound


def _key(session: str, inbound: Inbound) -> Key:
    return session, inbound.sender.key, inbound.album

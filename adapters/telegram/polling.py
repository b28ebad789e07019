"""Fetches updates, and confirms them to Telegram only once the pipeline has stored them."""

import asyncio
import contextlib
import logging
import time
from http import HTTPStatus

from adapters.telegram.api import Api, Json, Rejected
from adapters.telegram.receiving import WRONG_TOKEN, Receiver, is_update, pause_after
from adapters.telegram.updates import KINDS
from bot.core.errors import OutcomeUnknown, PlatformError, SetupError

log = logging.getLogger(__name__)

POLL_SECONDS = 25
CONTESTED_POLL_SECONDS = 3  # a poll that returns at once would succeed even beside a rival
GRACE_SECONDS = 10.0
SECOND_INSTANCE = (
    "Another program is reading this bot's messages, probably a second Mullbot with the same token. "
    "Stop it, or give each its own bot."
)


class Poller:
    def __init__(self, api: Api, receiver: Receiver) -> None:
        self._api, self._receiver = api, receiver
        self._hearing_until = 0.0

    @property
    def is_hearing(self) -> bool:
        return time.monotonic() < self._hearing_until

    async def run(self) -> None:
        # The first poll does not wait for a message, so that health is known at once.
        offset, seconds = None, 0
        while True:
            updates, seconds = await self._next_batch(offset, seconds), POLL_SECONDS
            self._hearing_until = time.monotonic() + POLL_SECONDS + GRACE_SECONDS
            if updates:
                await self._receiver.take(updates)
                # Not a running maximum: after a quiet week Telegram may start again from a lower id.
                offset = updates[-1]["update_id"] + 1

    async def _next_batch(self, offset: int | None, seconds: int) -> list[Json]:
        failures, reported = 0, set()
        while True:
            try:
                updates = await self._poll(offset, seconds)
            except PlatformError as error:
                failures, self._hearing_until = failures + 1, 0.0
                if (problem := await self._diagnose(error)) not in reported:
                    reported.add(problem)
                    log.warning("%s %s", problem, error)
                seconds = CONTESTED_POLL_SECONDS if problem == SECOND_INSTANCE else 0
                await asyncio.sleep(pause_after(failures, error))
            else:
                if failures:
                    log.info("Receiving from Telegram again.")
                return updates

    async def _poll(self, offset: int | None, seconds: int) -> list[Json]:
        asked = {"offset": offset, "timeout": seconds, "allowed_updates": KINDS}
        try:
            # Cancelling a request closes its connection, so the next poll gets a fresh one.
            async with asyncio.timeout(seconds + GRACE_SECONDS):
                batch = await self._api.call("getUpdates", asked)
        except TimeoutError:
            raise OutcomeUnknown("Telegram left a poll unanswered.") from None
        updates = list(filter(is_update, batch)) if isinstance(batch, list) else []
        if not updates and batch != []:
            raise OutcomeUnknown("The answer to a poll held no update.")
        return updates

    async def _diagnose(self, error: PlatformError) -> str:
        if isinstance(error, Rejected) and error.status == HTTPStatus.UNAUTHORIZED:
            raise SetupError(WRONG_TOKEN) from None
        if not isinstance(error, Rejected) or error.status != HTTPStatus.CONFLICT:
            return "Cannot receive from Telegram; trying until it works."
        if not error.says("webhook"):
            return SECOND_INSTANCE
        with contextlib.suppress(PlatformError):  # the next poll's conflict leads here again
            await self._api.call("deleteWebhook")
        return "Removing this bot's webhook, since Mullbot polls for messages."

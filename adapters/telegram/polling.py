"""Fetches updates, and confirms them to Telegram only once the pipeline has stored them."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any

import msgspec

from adapters.telegram.api import Api, Json, Rejected
from adapters.telegram.inbound import from_message, from_press
from adapters.telegram.updates import Press, Update, User
from bot.core.channels import Receive
from bot.core.errors import OutcomeUnknown, PlatformError, RetryLater, SetupError
from bot.core.messages import Receipt

log = logging.getLogger(__name__)

Spawn = Callable[[Coroutine[Any, Any, None]], None]

POLL_SECONDS = 25
GRACE_SECONDS = 10.0
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 8.0
TRIES_PER_BATCH = 5
WRONG_TOKEN = (
    "Telegram does not accept the bot token. Ask @BotFather for it with /token, and set channels.telegram.botToken."
)
SECOND_INSTANCE = (
    "Another program is reading this bot's messages, probably a second Mullbot with the same token. "
    "Stop it, or give each its own bot."
)
NOT_ALLOWED = "You are not allowed to use this bot here."


def pause_after(failures: int, error: PlatformError | None = None) -> float:
    if isinstance(error, RetryLater) and error.seconds:
        return error.seconds
    return min(LONGEST_PAUSE, FIRST_PAUSE * (1 << min(failures - 1, 16)))


class Poller:
    def __init__(self, api: Api, me: User, receive: Receive, spawn: Spawn) -> None:
        self._api, self._me, self._receive, self._spawn = api, me, receive, spawn

    async def run(self) -> None:
        offset, tries = None, 0
        while True:
            if not (updates := await self._next_batch(offset)):
                continue
            tries += 1
            if not await self._take_all(updates):
                if tries < TRIES_PER_BATCH:
                    await asyncio.sleep(pause_after(tries))
                    continue
                log.error("Gave up on a Telegram update after %d tries, so that later ones can be read.", tries)
            # Not a running maximum: after a quiet week Telegram may start again from a lower id.
            offset, tries = updates[-1]["update_id"] + 1, 0

    async def _next_batch(self, offset: int | None) -> list[Json]:
        failures, reported = 0, set()
        while True:
            try:
                updates = await self._poll(offset)
            except PlatformError as error:
                failures += 1
                if (problem := await self._diagnose(error)) not in reported:
                    reported.add(problem)
                    log.warning("%s %s", problem, error)
                await asyncio.sleep(pause_after(failures, error))
            else:
                if failures:
                    log.info("Receiving from Telegram again.")
                return updates

    async def _poll(self, offset: int | None) -> list[Json]:
        asked = {"offset": offset, "timeout": POLL_SECONDS, "allowed_updates": ("message", "callback_query")}
        try:
            # Cancelling a request closes its connection, so the next poll gets a fresh one.
            async with asyncio.timeout(POLL_SECONDS + GRACE_SECONDS):
                batch = await self._api.call("getUpdates", asked)
        except TimeoutError:
            raise OutcomeUnknown("Telegram left a poll unanswered.") from None
        items = batch if isinstance(batch, list) else ()
        updates = [item for item in items if isinstance(item, dict) and isinstance(item.get("update_id"), int)]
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

    async def _take_all(self, updates: list[Json]) -> bool:
        if len(updates) == 1:
            return await self._take(updates[0])
        return all(await asyncio.gather(*map(self._take, updates)))

    async def _take(self, raw: Json) -> bool:
        """Whether the update is done with."""
        try:
            update = msgspec.convert(raw, Update)
        except msgspec.ValidationError as error:
            log.warning("Skipped Telegram update %d, which is malformed: %s", raw["update_id"], error)
            return True
        try:
            await self._hand_over(update, raw)
        except SetupError:
            raise
        except Exception:
            log.exception("Could not take in Telegram update %d.", raw["update_id"])
            return False
        return True

    async def _hand_over(self, update: Update, raw: Json) -> None:
        if press := update.callback_query:
            receipt = None
            try:
                if inbound := from_press(press, self._me):
                    receipt = await self._receive(inbound)
            finally:
                self._spawn(self._stop_spinner(press, receipt))
        elif message := update.message:
            if message.chat and message.migrate_to_chat_id:
                moved = "Telegram group %d is now the supergroup %d. Use the new id wherever the old one was allowed."
                log.warning(moved, message.chat.id, message.migrate_to_chat_id)
            elif inbound := from_message(message, raw["message"], self._me):
                await self._receive(inbound)

    async def _stop_spinner(self, press: Press, receipt: Receipt | None) -> None:
        answer = {"callback_query_id": press.id, "text": NOT_ALLOWED if receipt is Receipt.DENIED else None}
        with contextlib.suppress(PlatformError):  # a press can be answered for a few seconds only
            await self._api.call("answerCallbackQuery", answer)

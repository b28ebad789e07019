"""Typing and live previews: a draft in a private chat, an edited message elsewhere."""

import asyncio
import contextlib
import random
from http import HTTPStatus

from adapters.pacing import UNLIMITED, Pace, Pacer
from adapters.telegram.api import Api, Rejected
from adapters.telegram.parts import Piece
from adapters.telegram.polling import Spawn
from adapters.telegram.rendering import render_preview
from adapters.telegram.sending import NO_LINK_PREVIEW, send_text
from bot.core.channels import Gate
from bot.core.errors import PlatformError
from bot.core.messages import Address, BubbleKind

ACTION_PACE = Pace(0.85, burst=4)  # drafts and typing share 40 calls in 30 s
DRAFT, MESSAGE = "draft:", "message:"
SILENCE_SECONDS = 2.0


def is_private(chat: str) -> bool:
    return not chat.startswith("-")


class Progress:
    def __init__(self, api: Api, gate: Gate, spawn: Spawn, *, rate_limit: bool) -> None:
        self._api, self._gate, self._spawn = api, gate, spawn
        self._actions = Pacer(lambda chat: ACTION_PACE if rate_limit else UNLIMITED)
        self._server_has_drafts = True
        self._drafts: dict[tuple[str, str], str] = {}  # the handle of the draft now showing in a chat and topic

    async def show_typing(self, address: Address) -> None:
        if self._book_action(address.chat):
            await self._api.call_chat("sendChatAction", address.chat, {"action": "typing"}, address.thread)

    async def show_preview(self, address: Address, kind: BubbleKind, text: str, handle: str) -> str:
        if (piece := render_preview(kind, text)) is None:
            return handle
        if handle.startswith(MESSAGE):
            return await self._edit(address, piece, handle)
        if self._server_has_drafts and is_private(address.chat):
            try:
                return await self._draft(address, piece, handle)
            except Rejected as rejected:
                if rejected.status == HTTPStatus.NOT_FOUND:
                    self._server_has_drafts = False
                elif rejected.status != HTTPStatus.BAD_REQUEST:
                    raise
        return await self._post(address, piece)

    async def retract_preview(self, address: Address, handle: str) -> None:
        if handle.startswith(MESSAGE):
            await self._delete(address, handle)
        elif self._drafts.get((address.chat, address.thread)) == handle:
            self._spawn(self._clear_draft(address, handle))

    def note_message(self, address: Address) -> None:
        """Any real message takes the place of a draft."""
        self._drafts.pop((address.chat, address.thread), None)

    def _book_action(self, chat: str) -> bool:
        if self._actions.delay(chat):
            return False
        self._actions.spend(chat)
        return True

    async def _draft(self, address: Address, piece: Piece, handle: str) -> str:
        if self._book_action(address.chat):
            handle = handle or f"{DRAFT}{random.randrange(1, 2**31)}"
            draft = {"draft_id": int(handle.removeprefix(DRAFT))}
            await send_text(self._api, "sendMessageDraft", address.chat, piece, draft, address.thread)
            self._drafts[address.chat, address.thread] = handle
        return handle

    async def _post(self, address: Address, piece: Piece) -> str:
        silent = NO_LINK_PREVIEW | {"disable_notification": True}
        message = await send_text(self._api, "sendMessage", address.chat, piece, silent, address.thread)
        self.note_message(address)
        return f"{MESSAGE}{message['message_id']}"

    async def _edit(self, address: Address, piece: Piece, handle: str) -> str:
        target = NO_LINK_PREVIEW | {"message_id": int(handle.removeprefix(MESSAGE))}
        try:
            await send_text(self._api, "editMessageText", address.chat, piece, target)
        except Rejected as rejected:
            if rejected.says("not found"):
                return await self._post(address, piece)
            if not rejected.says("not modified"):
                raise
        return handle

    async def _delete(self, address: Address, handle: str) -> None:
        try:
            await self._api.call_chat("deleteMessage", address.chat, {"message_id": int(handle.removeprefix(MESSAGE))})
        except Rejected as rejected:
            if not rejected.says("not found"):
                raise

    async def _clear_draft(self, address: Address, handle: str) -> None:
        """No call removes a draft. If no answer replaces it, a silent message does, and is deleted at once."""
        await asyncio.sleep(SILENCE_SECONDS)
        if self._drafts.get((address.chat, address.thread)) != handle:
            return
        self.note_message(address)
        if self._gate.has_spare(address.chat):
            self._gate.spend(address.chat)
            with contextlib.suppress(PlatformError):  # the draft expires in 30 s anyway
                await self._delete(address, await self._post(address, ("…", [])))

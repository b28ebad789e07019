"""The one way in which text is sent to a chat."""

import logging
from typing import Any

from adapters.telegram.api import Api, Json, Rejected
from adapters.telegram.parts import Piece, mention_guards

log = logging.getLogger(__name__)

NO_LINK_PREVIEW = {"link_preview_options": {"is_disabled": True}}
ENTITY_ERRORS = ("entity", "entities", "wrong http url", "wrong url", "unsupported url")


async def send_text(api: Api, method: str, chat: str, piece: Piece, parameters: Json, topic: str = "") -> Any:
    """Sends the text once more without its formatting if that is what Telegram refuses."""
    text, entities = piece
    try:
        return await api.call_chat(method, chat, parameters | {"text": text, "entities": entities or None}, topic)
    except Rejected as rejected:
        if not rejected.says(*ENTITY_ERRORS):
            raise
        log.warning("Sending a message as plain text. %s", rejected)
    plain = {"text": text, "entities": mention_guards(text) or None}
    return await api.call_chat(method, chat, parameters | plain, topic)

"""A loopback Telegram Bot API that refuses what the real one refuses."""

import asyncio
import contextlib
import html
import itertools
import json
import re
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from aiohttp import web

Json = dict[str, Any]

TOKEN = "7000000001:AAstandin-token-for-loopback-tests00"
BOT = {"id": 7000000001, "is_bot": True, "first_name": "Mull", "username": "mull_bot"}
HTML_TAGS = set("b strong i em u ins s strike del span a code pre blockquote tg-spoiler tg-emoji".split())  # noqa: SIM905
ACKNOWLEDGED = set(
    "deleteWebhook setWebhook deleteMyCommands setMessageReaction answerCallbackQuery "  # noqa: SIM905
    "setChatMenuButton setMyDescription setMyShortDescription editMessageReplyMarkup pinChatMessage close logOut".split()
)


class Refusal(Exception):
    def __init__(self, status: int, description: str, **parameters: int) -> None:
        self.body = {"ok": False, "error_code": status, "description": description}
        if parameters:
            self.body["parameters"] = parameters
        self.status = status


@dataclass
class Sent:
    id: int
    text: str
    at: float
    raw: Json
    edits: list[str] = field(default_factory=list)
    deleted: bool = False


def utf16(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def strip_html(text: str) -> str:
    open_tags: list[str] = []
    for closing, tag in re.findall(r"<(/?)([^\s<>]*)", text):
        if tag.lower() not in HTML_TAGS:
            raise Refusal(400, f'Bad Request: can\'t parse entities: Unsupported start tag "{tag}"')
        if not closing:
            open_tags.append(tag)
        elif not open_tags or open_tags.pop() != tag:
            raise Refusal(400, "Bad Request: can't parse entities: Unmatched end tag")
    if open_tags:
        raise Refusal(400, "Bad Request: can't parse entities: Can't find end tag")
    return html.unescape(re.sub(r"<[^>]*>", "", text))


def shown_text(params: Json) -> str:
    """The text a reader would see. MarkdownV2 is only unescaped, not validated."""
    text = str(params.get("text", ""))
    if params.get("parse_mode") == "HTML":
        text = strip_html(text)
    elif params.get("parse_mode") == "MarkdownV2":
        text = re.sub(r"\\(.)", r"\1", text)
    if not text.strip():
        raise Refusal(400, "Bad Request: message text is empty")
    if len(text) > 4096:
        raise Refusal(400, "Bad Request: message is too long")
    if any(e["offset"] + e["length"] > utf16(text) for e in params.get("entities") or []):
        raise Refusal(400, "Bad Request: can't parse entities: entity ends after the end of the text")
    return text


async def read_params(request: web.Request) -> Json:
    if request.content_type == "application/json":
        return dict(await request.json())
    params: Json = {**request.query, **await request.post()}
    for name, value in params.items():
        if name not in ("text", "caption", "callback_query_id") and isinstance(value, str):
            with contextlib.suppress(ValueError):
                params[name] = json.loads(value)
    return params


def chat_of(chat_id: int, forum: bool = False) -> Json:
    if chat_id > 0:
        return {"id": chat_id, "type": "private", "first_name": f"User{chat_id}"}
    return {"id": chat_id, "type": "supergroup", "title": "Team", "is_forum": forum}


def user_of(user: int) -> Json:
    return {"id": user, "is_bot": False, "first_name": f"User{user}", "username": f"user{user}"}


def entities_of(text: str) -> list[Json]:
    """Commands and mentions, marked as Telegram marks them."""
    pattern = r"(?<![\w/])(?:/[A-Za-z0-9_]{1,64}(?:@\w+)?(?![\w/])|@\w{5,})"
    return [
        {
            "type": "bot_command" if found[0][0] == "/" else "mention",
            "offset": utf16(text[: found.start()]),
            "length": utf16(found[0]),
        }
        for found in re.finditer(pattern, text)
    ]


class Telegram:
    def __init__(self) -> None:
        self.app = web.Application(client_max_size=50 << 20)
        self.app.router.add_route("*", "/bot{token}/{method}", self._serve)
        self.ready = asyncio.Event()
        self.sent: dict[int, list[Sent]] = defaultdict(list)
        self.drafts: dict[int, list[str]] = defaultdict(list)
        self.typing: dict[int, int] = defaultdict(int)
        self.commands: list[Json] = []
        self.violations: list[str] = []
        self.unknown: list[str] = []
        self.conflicts = 0
        self.lag = 0.0  # seconds between posting a message and telling the bot so
        self.failures: deque[Refusal] = deque()
        self.on_text: Callable[[int, str], None] = lambda chat, text: None
        self._updates: deque[Json] = deque()
        self._poll: asyncio.Future[None] | None = None
        self._update_ids = itertools.count(1000)
        self._message_ids = itertools.count(1)

    def say(self, user: int, text: str, chat: int | None = None, topic: int | None = None, **more: Any) -> int:
        """Queues a user's message; `more` adds or replaces fields of the Message. Returns the chat id."""
        chat = chat or user
        message = {
            "message_id": next(self._message_ids),
            "date": int(time.time()),
            "chat": chat_of(chat, forum=topic is not None),
            "from": user_of(user),
            "text": text,
            "entities": entities_of(text),
        }
        if topic:
            message |= {"message_thread_id": topic, "is_topic_message": True}
        self.push({"message": message | more})
        return chat

    def press(self, user: int, chat: int, message: Sent, data: str) -> None:
        query = {"id": str(next(self._message_ids)), "from": user_of(user), "chat_instance": str(chat)}
        self.push({"callback_query": query | {"data": data, "message": self._message(chat, message)}})

    def push(self, update: Json) -> None:
        self._updates.append({"update_id": next(self._update_ids), **update})
        if self._poll and not self._poll.done():
            self._poll.set_result(None)

    def fail_next(self, status: int, description: str = "Bad Gateway", **parameters: int) -> None:
        """Makes one coming sendMessage fail, e.g. fail_next(429, "Too Many Requests", retry_after=2)."""
        self.failures.append(Refusal(status, description, **parameters))

    def texts(self, chat: int) -> list[str]:
        return [message.text for message in self.sent[chat] if not message.deleted]

    async def _serve(self, request: web.Request) -> web.Response:
        method = request.match_info["method"]
        try:
            if request.match_info["token"] != TOKEN:
                raise Refusal(401, "Unauthorized")
            result = await self._call(method, await read_params(request))
        except Refusal as refusal:
            if refusal.status == 400:
                self.violations.append(f"{method}: {refusal.body['description']}")
            return web.json_response(refusal.body, status=refusal.status)
        return web.json_response({"ok": True, "result": result})

    async def _call(self, method: str, params: Json) -> Any:
        chat = int(params.get("chat_id", 0))
        match method:
            case "getUpdates":
                return await self._get_updates(params)
            case "sendMessage":
                message = self._send(chat, params)
                if self.lag:
                    await asyncio.sleep(self.lag)
                return message
            case "editMessageText":
                return self._edit(chat, params)
            case "deleteMessage":
                self._find(chat, params).deleted = True
            case "sendMessageDraft":
                if chat < 0:
                    raise Refusal(400, "Bad Request: TEXTDRAFT_PEER_INVALID")
                self.drafts[chat].append(shown_text(params) if params.get("text") else "")
            case "sendChatAction":
                self.typing[chat] += 1
            case "setMyCommands":
                if not all(re.fullmatch(r"[a-z0-9_]{1,32}", c["command"]) for c in params["commands"]):
                    raise Refusal(400, "Bad Request: BOT_COMMAND_INVALID")
                self.commands = params["commands"]
            case "getMyCommands":
                return self.commands
            case "getMe":
                return BOT | {"can_join_groups": True, "can_read_all_group_messages": True}
            case "getWebhookInfo":
                return {"url": "", "has_custom_certificate": False, "pending_update_count": 0}
            case "getChat":
                return chat_of(chat)
            case _ if method not in ACKNOWLEDGED:
                self.unknown.append(method)
                raise Refusal(404, "Not Found")
        return True

    async def _get_updates(self, params: Json) -> list[Json]:
        self.ready.set()
        if self._poll and not self._poll.done():
            self.conflicts += 1
            self._poll.set_exception(Refusal(409, "Conflict: terminated by other getUpdates request"))
        while self._updates and self._updates[0]["update_id"] < int(params.get("offset") or 0):
            self._updates.popleft()
        if not self._updates and params.get("timeout"):
            self._poll = asyncio.get_running_loop().create_future()
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._poll, float(params["timeout"]))
        return list(itertools.islice(self._updates, int(params.get("limit") or 100)))

    def _send(self, chat: int, params: Json) -> Json:
        if self.failures:
            raise self.failures.popleft()
        rows = (params.get("reply_markup") or {}).get("inline_keyboard", [])
        if any(len(button.get("callback_data", "").encode()) > 64 for row in rows for button in row):
            raise Refusal(400, "Bad Request: BUTTON_DATA_INVALID")
        message = Sent(next(self._message_ids), shown_text(params), time.perf_counter(), params)
        self.sent[chat].append(message)
        self.on_text(chat, message.text)
        return self._message(chat, message)

    def _edit(self, chat: int, params: Json) -> Json:
        message, text = self._find(chat, params), shown_text(params)
        looks = ("text", "entities", "reply_markup")
        if all(params.get(name) == message.raw.get(name) for name in looks):
            raise Refusal(400, "Bad Request: message is not modified")
        message.raw |= {name: params.get(name) for name in (*looks, "parse_mode")}
        message.edits.append(text)
        message.text = text
        self.on_text(chat, text)
        return self._message(chat, message)

    def _find(self, chat: int, params: Json) -> Sent:
        for message in reversed(self.sent[chat]):
            if message.id == int(params["message_id"]) and not message.deleted:
                return message
        raise Refusal(400, "Bad Request: message not found")

    @staticmethod
    def _message(chat: int, message: Sent) -> Json:
        head = {"message_id": message.id, "date": int(time.time())}
        return head | {"chat": chat_of(chat), "from": BOT, "text": message.text}

"""Tells the session keys that a chat can have from those that only look like one."""

import re

from bot.config.schema import Config
from bot.core.control import WEB

OWN = re.compile(rf"(?:{WEB}|terminal|acp|cron):.+|heartbeat")
DIRECT = re.compile(r"(?:(?P<platform>telegram|discord):direct:(?P<id>\d+)|direct:(?P<person>.+?))(?::topic:\d+)?")
ROOM = re.compile(r"(?:telegram:group:-\d+(?::topic:\d+)?|discord:channel:\d+)(?P<sender>:sender:(?:\d+|anonymous))?")


def meant_instead(config: Config, place: str) -> str | None:
    """`place` is what follows the agent in a key. If no chat has it, returns the form that was probably meant."""
    links, is_shared = config.session.identity_links, config.session.group_scope == "per-group"
    if OWN.fullmatch(place) or ((room := ROOM.fullmatch(place)) and bool(room["sender"]) != is_shared):
        return None
    if direct := DIRECT.fullmatch(place):
        if direct["person"]:
            return None if direct["person"] in links else "telegram:direct:ID"
        sender = f"{direct['platform']}:{direct['id']}"
        return next((f"direct:{person}" for person, senders in links.items() if sender in senders), None)
    platform, _, rest = place.lower().partition(":")
    if platform not in ("telegram", "discord"):
        return f"{WEB}:NAME"
    if not rest.startswith(("group", "channel", "-")):
        return f"{platform}:direct:ID"
    chat = "telegram:group:-ID" if platform == "telegram" else "discord:channel:ID"
    return chat if is_shared else f"{chat}:sender:ID"

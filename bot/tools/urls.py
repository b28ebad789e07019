"""Shows an address without the credentials that it may hold."""

import re
from itertools import takewhile

from bot.config.secrets import RANDOM_TEXT
from bot.core.language import _
from bot.core.redaction import MASK

URL = re.compile(r"([a-z][a-z0-9+.-]{0,20}://)?(?:[^/?#]*@)?([\w.-]+|\[[\da-f:.]+\])(:\d+)?(?=[/?#]|$)([^?#;]*)", re.I)
USER_PART = re.compile(r"(?<=://)[^\s/]+(?=@)")


def shown_url(url: str) -> str:
    """It has no user, password or query, and its path ends before any part that looks like a token."""
    if not (parts := URL.match(url.strip())):
        return _("an address")
    scheme, host, port, path = parts.groups("")
    steps = path.split("/")
    plain = list(takewhile(lambda step: not RANDOM_TEXT.search(step) and ":" not in step, steps))
    return scheme + host + port + "/".join(plain if plain == steps else [*plain, "…"])


def without_logins(text: str) -> str:
    return USER_PART.sub(MASK, text)

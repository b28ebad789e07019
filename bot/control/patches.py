"""Checks a patch by the rules of a directive-only message."""

from collections.abc import Mapping

from bot.control.rows import FIELDS
from bot.core.control import Operator, Rejected, Scope
from bot.core.messages import Rights
from bot.directives.decide import Decision, Refusal, decide_overrides
from bot.directives.parse import Request, value_of
from bot.directives.replies import Audience
from bot.directives.resolve import Settings
from bot.directives.table import CLEAR, FAST


def decide_patch(fields: Mapping[str, object], settings: Settings, operator: Operator, *, in_group: bool) -> Decision:
    requests = [_request(name, given, settings, operator) for name, given in fields.items()]
    try:
        return decide_overrides(requests, settings, Audience(operator.rights, in_group))
    except Refusal as refusal:
        raise Rejected("FORBIDDEN" if refusal.forbidden else "INVALID_REQUEST", str(refusal)) from None


def _request(name: str, given: object, settings: Settings, operator: Operator) -> Request:
    directive = FIELDS.get(name)
    if not directive:
        raise Rejected("INVALID_REQUEST", f"{name[:80]} is not a setting. The settings are {', '.join(FIELDS)}.")
    if directive.least_rights > Rights.MEMBER:
        operator.require(Scope.ADMIN)
    if given is None:
        word = CLEAR
    elif directive is FAST and isinstance(given, bool):
        word = "on" if given else "off"
    elif isinstance(given, str) and given.strip():
        word = given.strip()
    else:
        raise Rejected("INVALID_REQUEST", f"{name} takes one of its values, or null to clear it.")
    return Request(directive, word, value_of(directive, word, settings, loose=True))

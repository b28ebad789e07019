"""An admitted message on its way to the store, and the ways in which it can be accepted."""

import time
from dataclasses import dataclass, replace

from bot.core.messages import Bubble, BubbleKind, Button, Inbound, Rights
from bot.core.runs import Turn
from bot.core.store import Acceptance, View
from bot.directives.decide import Refusal, decide_inline, decide_overrides
from bot.directives.parse import Parsed, parse
from bot.directives.replies import Audience
from bot.directives.resolve import Settings
from bot.directives.table import CLEAR, MODEL, THINKING
from bot.pipeline.context import Context

LONGEST_MESSAGE = 1_000_000


def with_notice(acceptance: Acceptance, inbound: Inbound, text: str, buttons: tuple[Button, ...] = ()) -> Acceptance:
    bubble = Bubble(f"{acceptance.id}:{len(acceptance.bubbles)}", inbound.address, BubbleKind.NOTICE, text, "", buttons)
    return replace(acceptance, bubbles=(*acceptance.bubbles, bubble))


@dataclass(frozen=True, slots=True)
class Incoming:
    context: Context
    inbound: Inbound
    blank: Acceptance  # changes nothing
    view: View
    rights: Rights
    settings: Settings
    is_shared: bool  # the session is a whole group's

    def saying(self, text: str, acceptance: Acceptance | None = None, buttons: tuple[Button, ...] = ()) -> Acceptance:
        return with_notice(acceptance or self.blank, self.inbound, self.context.redact(text), buttons)

    def as_message(self, text: str, acceptance: Acceptance) -> Acceptance:
        """Adds to `acceptance` what `text` asks for: overrides, or a turn."""
        inbound = self.inbound
        if len(text) > LONGEST_MESSAGE:
            return self.saying(f"That is too long: I take up to {LONGEST_MESSAGE:,} characters in one message.")
        if inbound.unreadable:
            acceptance = self.saying(f"I cannot read {inbound.unreadable}, only text.", acceptance)
        parsed = Parsed((), text) if inbound.forwarded else parse(text, inbound.bot_name, self.settings)
        try:
            if parsed.requests and not parsed.text:
                return self._with_overrides(parsed, acceptance)
            if parsed.text.strip() or (inbound.quote and not inbound.unreadable):
                return self._with_turn(parsed, acceptance)
        except Refusal as refusal:
            return self.saying(str(refusal))
        return acceptance if acceptance.bubbles else self.saying("I am here. Ask me something, or send /help.")

    def _with_overrides(self, parsed: Parsed, acceptance: Acceptance) -> Acceptance:
        channel = self.context.channels[self.inbound.address.channel]
        audience = Audience(self.rights, self.inbound.room is not None, channel.previews is not None)
        decision = decide_overrides(parsed.requests, self.settings, audience)
        changes = {setting: None if value == CLEAR else value for setting, value in decision.changes.items()}
        acceptance = replace(acceptance, revision=self.view.session.revision, changes=changes)
        return self.saying(decision.reply, acceptance, decision.buttons)

    def _with_turn(self, parsed: Parsed, acceptance: Acceptance) -> Acceptance:
        inbound, revision = self.inbound, self.view.session.revision
        settings = decide_inline(parsed.requests, self.settings, self.rights)
        most = self.context.config.session.max_waiting
        if self.view.waiting > most:
            raise Refusal(f"{most} messages are already waiting, so I did not take this one. Wait, or send /stop.")
        model = settings.get(MODEL)
        if model.asked != model.value:
            notice = f"{model.asked} is no longer configured, so {model.value} answers. /model default clears it."
            acceptance = self.saying(notice, acceptance)
        turn = Turn(
            id=acceptance.id,
            session=acceptance.session,
            agent=settings.agent,
            address=inbound.address,
            sender=inbound.sender,
            prompt=self._prompt(parsed.text),
            model=model.value,
            thinking=settings.get(THINKING).asked,
            revision=revision,
            sent_at=time.time(),
            room=inbound.room,
            rights=self.rights,
            vouched=inbound.rights is not None,
            inline=dict(settings.inline),
        )
        return replace(acceptance, revision=revision, turn=turn)

    def _prompt(self, text: str) -> str:
        inbound = self.inbound
        if inbound.forwarded:
            text = f"[Forwarded message]\n{text}"
        if self.is_shared:
            text = f"{' '.join(inbound.sender.name.split())} ({inbound.sender.id or 'anonymous'}): {text}"
        if inbound.quote:
            quote = "\n".join(f"> {line}" for line in inbound.quote.splitlines())
            text = f"[In reply to]\n{quote}\n\n{text}"
        return text

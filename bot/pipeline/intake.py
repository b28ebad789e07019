"""Takes a message from an adapter as far as the store: access, then its command or directives, then one write."""

import asyncio
import logging
from functools import partial

from bot.core.messages import Inbound, Receipt
from bot.core.store import Acceptance, Status
from bot.directives.parse import Leading, leading
from bot.pipeline import door
from bot.pipeline.access import Denial, Place, admit, group_key, place_of
from bot.pipeline.commands import HANDLERS
from bot.pipeline.context import Context, Tasks
from bot.pipeline.incoming import Incoming, with_notice
from bot.pipeline.routing import Router, agent_of
from bot.pipeline.workers import Workers

log = logging.getLogger(__name__)


class Intake:
    def __init__(self, context: Context, workers: Workers) -> None:
        self._context, self._workers = context, workers
        self._router = Router(context.config)
        self._latest: dict[str, asyncio.Task[Receipt]] = {}
        self.tasks = Tasks()

    async def receive(self, inbound: Inbound) -> Receipt:
        lead = None if inbound.forwarded else leading(inbound.text, inbound.bot_name)
        place = place_of(self._context.config, inbound.sender.platform, inbound.room)
        is_for_us = not inbound.room or inbound.addressed or not place.requires_mention or (lead and lead.known)
        if not is_for_us or (lead and lead.for_other_bot):
            return Receipt.IGNORED
        blank = Acceptance(f"{inbound.address.channel}:{inbound.id}", self._router.session(inbound))
        earlier = self._latest.get(blank.session)
        task = self._latest[blank.session] = self.tasks.start(self._in_order(earlier, inbound, lead, place, blank))
        # The write may lease work to this process, so it goes on even if the adapter stops waiting.
        return await asyncio.shield(task)

    async def _in_order(
        self,
        earlier: asyncio.Task[Receipt] | None,
        inbound: Inbound,
        lead: Leading | None,
        place: Place,
        blank: Acceptance,
    ) -> Receipt:
        try:
            if earlier:
                await asyncio.wait([earlier])
            return await self._take(inbound, lead, place, blank)
        except Exception:
            log.exception("A message in %s could not be taken.", blank.session)
            await self._accept(with_notice(blank, inbound, "I could not take that message. Please try again."))
            return Receipt.STORED
        finally:
            if self._latest.get(blank.session) is asyncio.current_task():
                del self._latest[blank.session]

    async def _take(self, inbound: Inbound, lead: Leading | None, place: Place, blank: Acceptance) -> Receipt:
        context, sender = self._context, inbound.sender
        while True:
            view = await context.store.view(blank.session, sender.key, group_key(sender.platform, inbound.room))
            rights = inbound.rights or admit(context.config, sender, inbound.room, place, view.grants)
            if lead and (welcome := await door.welcome_first_admin(context, inbound, lead, blank)):
                acceptance = welcome
            elif isinstance(rights, Denial):
                log.info("%s is not admitted in %s.", sender.key, blank.session)
                reply = await door.answer_denied(context, inbound, lead, rights, blank)
                return Receipt.STORED if reply and await self._accept(reply) is Status.DONE else Receipt.DENIED
            else:
                settings = context.settings(agent_of(blank.session), place, view.session.overrides)
                incoming = Incoming(context, inbound, blank, view, rights, settings, self._router.is_shared(inbound))
                if lead and lead.command:
                    acceptance = await HANDLERS[lead.command](incoming, lead.rest)
                else:
                    acceptance = incoming.as_message(inbound.text, blank)
            if (status := await self._accept(acceptance)) is not Status.STALE:
                return Receipt.STORED if status is Status.DONE else Receipt.IGNORED

    async def _accept(self, acceptance: Acceptance) -> Status:
        wants_job = acceptance.turn is not None and self._workers.wants_own_messages
        write = partial(self._context.store.accept, acceptance)
        return (await self._workers.dispatch(write, wants_job=wants_job)).status

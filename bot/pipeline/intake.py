"""Takes a message from an adapter as far as the store: access, then its command or directives, then one write."""

import asyncio
import logging
import time
from dataclasses import dataclass, replace
from functools import partial

from bot.core.channels import FollowsGroups
from bot.core.language import AUTO, ENGLISH, _, language_for, speaking
from bot.core.messages import Attachment, Inbound, Receipt, Rights, Room
from bot.core.store import Acceptance, Overheard, Preference, Status, View
from bot.directives.decide import Refusal
from bot.directives.parse import Leading, leading
from bot.pipeline import commands, door
from bot.pipeline.access import Denial, Place, admit, group_key, place_of
from bot.pipeline.context import Context, Tasks
from bot.pipeline.incoming import Incoming, refused
from bot.pipeline.joining import PART_SECONDS
from bot.pipeline.routing import Router, agent_of
from bot.pipeline.workers import Workers

log = logging.getLogger(__name__)

LONGEST_OVERHEARD = 2000
ALBUM_SECONDS = 10 * PART_SECONDS  # an album has up to ten parts


@dataclass(frozen=True, slots=True)
class Arrival:
    inbound: Inbound
    lead: Leading | None
    place: Place
    blank: Acceptance
    is_continuation: bool


class Intake:
    def __init__(self, context: Context, workers: Workers) -> None:
        self._context, self._workers = context, workers
        self._router = Router(context.config)
        self._latest: dict[str, asyncio.Task[Receipt]] = {}
        self._unfinished: dict[tuple[str, str, str], asyncio.TimerHandle] = {}  # pastes and albums
        self._unclaimed: dict[tuple[str, str, str], list[Attachment]] = {}  # of albums that await their mention
        self.tasks = Tasks()

    async def receive(self, inbound: Inbound) -> Receipt:
        if inbound.scheduled and inbound.room:
            inbound = await self._followed(inbound, inbound.room)
        lead = None if inbound.forwarded or inbound.scheduled else leading(inbound.text, inbound.bot_name)
        place = place_of(self._context.config, inbound.sender.platform, inbound.room)
        blank = Acceptance(f"{inbound.address.channel}:{inbound.id}", self._router.session(inbound))
        is_command = bool(lead and (lead.known or lead.name in self._context.commands))
        part_of = (blank.session, inbound.sender.key, inbound.album)
        is_continuation = part_of in self._unfinished and not inbound.edits and not (is_command and not inbound.album)
        if not is_continuation:
            if lead and lead.for_other_bot:
                return Receipt.IGNORED
            if inbound.room and place.requires_mention and not (inbound.addressed or is_command):
                self._keep_for_mention(part_of, inbound)
                await self._overhear(inbound, inbound.room, place)
                return Receipt.IGNORED
        if not inbound.edits:
            if unclaimed := self._unclaimed.pop(part_of, None):
                inbound = replace(inbound, attachments=(*unclaimed, *inbound.attachments))
            self._expect_part(part_of, inbound.more_follows)
        arrival, earlier = Arrival(inbound, lead, place, blank, is_continuation), self._latest.get(blank.session)
        task = self._latest[blank.session] = self.tasks.start(self._in_order(earlier, arrival))
        # The write may lease work to this process, so it goes on even if the adapter stops waiting.
        receipt = await asyncio.shield(task)
        self._context.counts["messages", receipt.name.lower()] += 1
        return receipt

    async def _followed(self, inbound: Inbound, room: Room) -> Inbound:
        """A schedule may name its group by an id that has changed since, or by the new one."""
        channel = self._context.channels.get(inbound.address.channel)
        if not channel or not isinstance(channel.adapter, FollowsGroups):
            return inbound
        return replace(inbound, room=await channel.adapter.follow(room))

    def _keep_for_mention(self, part_of: tuple[str, str, str], inbound: Inbound) -> None:
        if inbound.album and not inbound.edits:
            if part_of not in self._unclaimed:
                asyncio.get_running_loop().call_later(ALBUM_SECONDS, self._unclaimed.pop, part_of, None)
            self._unclaimed.setdefault(part_of, []).extend(inbound.attachments)

    def _expect_part(self, part_of: tuple[str, str, str], more_follows: bool) -> None:
        if timer := self._unfinished.pop(part_of, None):
            timer.cancel()
        if more_follows:
            self._unfinished[part_of] = asyncio.get_running_loop().call_later(
                PART_SECONDS, self._unfinished.pop, part_of
            )

    async def _in_order(self, earlier: asyncio.Task[Receipt] | None, arrival: Arrival) -> Receipt:
        session = arrival.blank.session
        try:
            if earlier:
                await asyncio.wait([earlier])
            while (receipt := await self._take(arrival)) is None:
                pass
        except Exception:
            log.exception("A message in %s could not be taken.", session)
            with speaking(language_for(self._context.config.locale, arrival.inbound.client_language)):
                apology = refused(arrival.blank, arrival.inbound, _("I could not take that. Please try again."))
            await self._accept(apology)
            return Receipt.STORED
        else:
            return receipt
        finally:
            if self._latest.get(session) is asyncio.current_task():
                del self._latest[session]

    async def _take(self, arrival: Arrival) -> Receipt | None:
        """None if the session's settings changed meanwhile."""
        sender, room = arrival.inbound.sender, arrival.inbound.room
        view = await self._context.store.view(arrival.blank.session, sender.key, group_key(sender.platform, room))
        preference = await self._preference(arrival.inbound, view.preference)
        with speaking(preference.language(self._context.config.locale)):
            return await self._take_with(arrival, view, preference)

    async def _preference(self, inbound: Inbound, stored: Preference) -> Preference:
        if inbound.scheduled and inbound.scheduled.approver and not inbound.room:
            return (await self._context.store.view("", inbound.scheduled.approver)).preference  # it is their chat
        if inbound.client_language and self._context.config.locale == AUTO:
            client = language_for(AUTO, inbound.client_language)
            return Preference(stored.chosen, "" if client == ENGLISH else client)
        return stored

    async def _take_with(self, arrival: Arrival, view: View, preference: Preference) -> Receipt | None:
        context, inbound, lead, blank = self._context, arrival.inbound, arrival.lead, arrival.blank
        sender, room = inbound.sender, inbound.room
        rights = inbound.rights or admit(context.config, sender, room, arrival.place, view.grants)
        may_knock = not inbound.edits and not inbound.scheduled
        if may_knock and lead and (welcome := await door.welcome_first_admin(context, inbound, lead, blank)):
            acceptance = welcome
        elif isinstance(rights, Denial):
            log.info("%s is not admitted in %s.", sender.key, blank.session)
            reply = await door.answer_denied(context, inbound, lead, rights, blank) if may_knock else None
            return Receipt.STORED if reply and await self._accept(reply) is Status.DONE else Receipt.DENIED
        else:
            settings = context.settings(agent_of(blank.session), arrival.place, view.session.overrides, preference)
            is_shared, overheard = self._router.is_shared(inbound), await self._overheard(inbound)
            incoming = Incoming(context, inbound, blank, view, rights, settings, is_shared, overheard)
            acceptance = await _decide(incoming, arrival)
            if rights is Rights.ADMIN and not inbound.rights and not inbound.scheduled:
                acceptance = replace(acceptance, admin=incoming.writer)
            if inbound.client_language and preference.client != view.preference.client:
                acceptance = replace(acceptance, client_languages={sender.key: preference.client})
        status = await self._accept(acceptance)
        return None if status is Status.STALE else Receipt.STORED if status is Status.DONE else Receipt.IGNORED

    async def _accept(self, acceptance: Acceptance) -> Status:
        wants_job = acceptance.turn is not None and self._workers.wants_own_messages
        write = partial(self._context.store.accept, acceptance)
        return (await self._workers.dispatch(write, wants_job=wants_job)).status

    async def _overhear(self, inbound: Inbound, room: Room, place: Place) -> None:
        sender, most = inbound.sender, self._context.config.history_limit(inbound.sender.platform)
        if most and inbound.text.strip() and not place.is_closed:
            text = inbound.text[:LONGEST_OVERHEARD]
            message = Overheard(inbound.edits or inbound.id, sender.key, sender.name, text, time.time())
            needed_grant = group_key(sender.platform, room) if place.is_unlisted else ""
            await self._context.store.overhear(f"{sender.platform}:{room.key}", message, most, needed_grant)

    async def _overheard(self, inbound: Inbound) -> list[Overheard]:
        most = self._context.config.history_limit(inbound.sender.platform) if inbound.room else 0
        if not inbound.room or inbound.scheduled or not most:
            return []
        return (await self._context.store.overheard(f"{inbound.sender.platform}:{inbound.room.key}"))[-most:]


async def _decide(incoming: Incoming, arrival: Arrival) -> Acceptance:
    inbound, lead = arrival.inbound, arrival.lead
    try:
        if inbound.edits:
            return incoming.blank if lead and lead.command else await incoming.as_edit()
        if arrival.is_continuation:
            return incoming.as_continuation()
        if lead and (handler := commands.handler(incoming.context, lead)):
            return await handler(incoming, lead.rest)
        return incoming.as_message(inbound.text, incoming.blank)
    except Refusal as refusal:
        return refused(incoming.blank, inbound, incoming.context.redact(str(refusal)))

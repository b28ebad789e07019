"""One turn, from its claim to its finish."""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Sequence

from bot.core.errors import RunFailed
from bot.core.events import (
    AgentEvent,
    Checkpoint,
    Compacted,
    Notice,
    ReasoningDelta,
    Recorded,
    Restart,
    Spent,
    TextDelta,
)
from bot.core.messages import Bubble, BubbleKind, Rights
from bot.core.runs import Run, Runtime
from bot.core.store import Job, Outcome, Progress, Session, Status
from bot.directives.resolve import Settings
from bot.directives.table import DIRECTIVE_BY_SETTING, MODEL, REASONING, VERBOSE
from bot.pipeline.access import admit, group_key, place_of
from bot.pipeline.bubbles import Draft, Visibility, drafts
from bot.pipeline.context import Context
from bot.pipeline.delivery import Delivery
from bot.pipeline.live import Live

log = logging.getLogger(__name__)

MOST_ATTEMPTS = 5

Write = Callable[[Sequence[Bubble]], Awaitable[Outcome]]


class Running:
    """Also the runtime's Host."""

    def __init__(self, context: Context, runtime: Runtime, delivery: Delivery, job: Job) -> None:
        self._context, self._runtime, self._delivery, self._job = context, runtime, delivery, job
        self._turn, self._lease, self._session = job.turn, job.lease, job.session
        self._place = place_of(context.config, job.turn.sender.platform, job.turn.room)
        self._exchange = list(job.progress)
        self._progress = Progress()
        self._events: list[AgentEvent] = []  # those whose bubbles are not queued yet
        self._deadline: asyncio.Timeout | None = None
        self._checkpointing: asyncio.Task[None] | None = None
        self._is_lost = False
        self._preview = ""

    def setting(self, name: str) -> str:
        return self._settings().get(DIRECTIVE_BY_SETTING[name]).value

    async def current_rights(self) -> Rights | None:
        turn = self._turn
        if turn.vouched:
            return turn.rights
        view = await self._context.store.view(turn.session, turn.sender.key, group_key(turn.sender.platform, turn.room))
        rights = admit(self._context.config, turn.sender, turn.room, self._place, view.grants)
        return rights if isinstance(rights, Rights) else None

    async def update(self, session: Session) -> None:
        """Takes in a directive, a stop or the loss of the lease."""
        if session.revision > self._session.revision:
            self._session = session
        if not await self._context.store.leases.holds(self._lease):
            self._is_lost = True
        if self._must_end() and self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def answer(self, wants_next: Callable[[], bool]) -> Job | None:
        """Returns the session's next job, if there is one and it is wanted."""
        turn = self._turn
        is_private = turn.rights is Rights.ADMIN and not turn.room
        channel = self._context.channels[turn.address.channel]
        live = Live(channel, turn.address, self._visibility, self._may_show_live, shows_tool_detail=is_private)
        try:
            await self._work(live)
            if self._checkpointing:
                await self._checkpointing
        except asyncio.CancelledError:
            await live.abandon()
            raise
        if self._is_lost:
            await live.abandon()
            return None
        self._preview = await live.end()
        self._progress.messages = self._exchange
        return (await self._write(lambda bubbles: self._finish(bubbles, wants_next()))).job

    async def _work(self, live: Live) -> None:
        limit = self._context.config.agents.defaults.timeout_seconds
        deadline = self._deadline = asyncio.timeout(limit)
        try:
            async with deadline:
                if not self._must_end():
                    await self._follow(self._run(), live)
        except RunFailed as failure:
            log.warning("A run in %s failed: %s", self._turn.session, failure)
            self._fail(str(failure))
        except Exception:
            if not deadline.expired():
                log.exception("A run in %s failed.", self._turn.session)
                self._fail("Something went wrong inside Mullbot, and its log has the details. Please try again.")
            elif not self._must_end():
                self._fail(f"I stopped after {limit / 60:.3g} minutes, the limit for one answer. Ask for less at once.")
        finally:
            self._deadline = None

    def _run(self) -> Run:
        turn, job = self._turn, self._job
        if job.session.attempts > MOST_ATTEMPTS:
            raise RunFailed(f"I was interrupted {MOST_ATTEMPTS} times while answering this, so I gave up. Try again.")
        model = self._context.catalog.find(turn.model)
        if not model or turn.agent not in self._context.config.agents.entries:
            raise RunFailed("The model or agent for this message is no longer configured. Please send it again.")
        return Run(turn, model, turn.rights, self._place.system_prompt, job.history, job.progress, self)

    async def _follow(self, run: Run, live: Live) -> None:
        async with contextlib.aclosing(self._runtime.run(run)) as events:
            async for event in events:
                match event:
                    case TextDelta() | ReasoningDelta() | Restart():
                        live.feed(event)
                    case Recorded(message):
                        self._exchange.append(message)
                        self._progress.messages.append(message)
                    case Spent(usage, context):
                        self._progress.usage.append(usage)
                        self._progress.context = context or self._progress.context
                    case Compacted():
                        self._progress.compactions.append(event)
                    case Checkpoint():
                        # A stop must not cut the write short: its reply holds the new lease.
                        self._checkpointing = asyncio.create_task(self._checkpoint())
                        await asyncio.shield(self._checkpointing)
                        if self._must_end():
                            return
                    case _:
                        live.feed(event)
                        self._events.append(event)

    def _fail(self, sentence: str) -> None:
        self._events.append(Notice(sentence))

    async def _checkpoint(self) -> None:
        store = self._context.store
        await self._write(
            lambda bubbles: store.checkpoint(self._turn, self._lease, self._session.revision, self._progress, bubbles)
        )

    async def _finish(self, bubbles: Sequence[Bubble], take_job: bool) -> Outcome:
        store, revision = self._context.store, self._session.revision
        return await store.finish(self._turn, self._lease, revision, self._progress, bubbles, take_job=take_job)

    async def _write(self, write: Write) -> Outcome:
        """Bubbles are queued only under the settings that they were made for."""
        while (outcome := await write(self._bubbles())).status is Status.STALE:
            self._session = (await self._context.store.view(self._turn.session)).session
        self._lease, self._is_lost = outcome.lease, outcome.status is Status.LOST
        self._events, self._progress = [], Progress()
        self._delivery.start(outcome.batch)
        return outcome

    def _bubbles(self) -> list[Bubble]:
        made = [Draft(BubbleKind.RETRACT, self._preview)] if self._preview else []
        if not self._session.stopping:
            made += drafts(self._events, self._exchange, self._visibility())
        return [Bubble(f"{self._lease}:{index}", self._turn.address, *draft) for index, draft in enumerate(made)]

    def _must_end(self) -> bool:
        return self._is_lost or self._session.stopping

    async def _may_show_live(self) -> bool:
        return not self._delivery.is_busy(self._turn.address) and await self._context.store.leases.holds(self._lease)

    def _agent(self) -> str:
        agents = self._context.config.agents
        return self._turn.agent if self._turn.agent in agents.entries else agents.default_id

    def _settings(self) -> Settings:
        turn, changed_at = self._turn, self._session.changed_at
        inline = {name: value for name, value in turn.inline.items() if changed_at.get(name, 0) <= turn.revision}
        settings = self._context.settings(self._agent(), self._place, self._session.overrides)
        return settings.with_inline(inline | {MODEL.setting: turn.model})

    def _visibility(self) -> Visibility:
        settings, agents = self._settings(), self._context.config.agents
        detail = agents.entries[self._agent()].tool_progress_detail or agents.defaults.tool_progress_detail
        return Visibility(
            settings.get(VERBOSE).value, settings.get(REASONING).value, detail == "raw", self._context.redact
        )

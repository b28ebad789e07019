"""One turn, from its claim to its finish."""

import asyncio
import contextlib
import logging
import math
import time
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import replace
from functools import partial

from bot.core.errors import RunFailed
from bot.core.events import Answer, Recorded
from bot.core.language import Phrase, localized
from bot.core.messages import BubbleKind, Rights
from bot.core.runs import Run, Runtime, Turn
from bot.core.store import Job, Session
from bot.core.transcript import Exchange
from bot.pipeline import joining
from bot.pipeline.bubbles import Draft
from bot.pipeline.context import Context
from bot.pipeline.delivery import Delivery
from bot.pipeline.host import BEGUN, Ended, RunHost
from bot.pipeline.ledger import Ledger
from bot.pipeline.live import Live

log = logging.getLogger(__name__)

# A turn that three crashes interrupted may be their cause. From then on it starts alone, and two more convict it.
SUSPECT_AFTER, MOST_STRIKES, PROBATION_SECONDS = 3, 2, 15
PREVIEW = "preview"  # a note on the run, so that whoever takes it over can remove what a crash left on show
SET_ASIDE = Phrase(
    "I crashed again and again on this message, so I set it aside. An admin can retry it: mullbot failed"
)
INTERNAL_FAULT = Phrase("Something went wrong inside Mullbot, and its log has the details. Please try again.")


class Running:
    def __init__(
        self, context: Context, runtime: Runtime, delivery: Delivery, probation: asyncio.Lock, job: Job
    ) -> None:
        self._context, self._runtime, self._delivery, self._probation = context, runtime, delivery, probation
        self._job, turn = job, job.turn
        self._ledger = Ledger(context, delivery, job)
        self._live = Live(
            context.channels[turn.address.channel],
            turn.address,
            self._ledger.visibility,
            self._may_show_live,
            partial(self._ledger.save_note, PREVIEW),
            shows_tool_detail=turn.rights is Rights.ADMIN and not turn.room,
        )
        self._host = RunHost(context, self._ledger, self._live, job.spending)
        self._deadline: asyncio.Timeout | None = None
        self._began = 0.0

    async def update(self, session: Session) -> None:
        """Takes in a directive, an approval, a stop or the loss of the lease."""
        ledger = self._ledger
        ledger.update(session)
        if not await self._context.store.leases.holds(ledger.lease):
            ledger.is_lost = True
        if ledger.must_end and self._deadline and not self._deadline.expired():
            self._deadline.reschedule(0)

    async def answer(self, wants_next: Callable[[], bool]) -> Job | None:
        """Returns the session's next job, if there is one and it is wanted."""
        ledger, live = self._ledger, self._live
        if not ledger.turn.scheduled:
            live.start(ledger.notes.get(PREVIEW, ""))
        try:
            outcome = await self._work()
        except asyncio.CancelledError:
            await live.abandon()
            raise
        self._context.counts["runs", outcome] += 1
        if ledger.is_lost:
            await live.abandon()
            return None
        if self._began:
            ledger.progress.milliseconds = math.ceil((time.monotonic() - self._began) * 1000)
        elif ledger.session.stopping and not ledger.exchange and ledger.turn.kind in ("message", "steer"):
            ledger.add(Recorded(ledger.turn.message))  # the message that interrupted it may build on it
        if ledger.turn.kind == "retry":
            ledger.progress.replaces_last = outcome == "answered"
            if outcome != "answered":
                ledger.exchange.clear()  # the exchange that it would have replaced stays
        return (await ledger.finish(await live.end(), wants_next)).job

    async def _work(self) -> str:
        ledger, limit = self._ledger, self._context.config.agents.defaults.timeout_seconds
        deadline = self._deadline = asyncio.timeout(limit)
        try:
            async with deadline:
                if ledger.must_end:
                    raise Ended
                async with self._on_probation():
                    await self._follow(await self._prepare())
                return "answered"
        except Ended:
            return "stopped"
        except RunFailed as failure:
            log.warning("A run in %s failed: %s", ledger.turn.session, failure)
            sentence: str | RunFailed = failure
        except Exception:
            if ledger.must_end:
                return "stopped"
            sentence = Phrase(
                "I stopped after {minutes:.3g} minutes, the limit for one answer. Ask for less at once.",
                minutes=limit / 60,
            )
            if not deadline.expired():
                log.exception("A run in %s failed.", ledger.turn.session)
                sentence = INTERNAL_FAULT
        finally:
            self._deadline = None
        ledger.add(Draft(BubbleKind.NOTICE, self._context.redact(localized(sentence)), failed=True))
        return "failed"

    @contextlib.asynccontextmanager
    async def _on_probation(self) -> AsyncIterator[None]:
        ledger = self._ledger
        if ledger.session.attempts <= SUSPECT_AFTER:
            yield
            return
        strikes = int(ledger.notes.get("strikes", 0))
        if strikes >= MOST_STRIKES:
            ledger.progress.sets_aside = True
            ledger.exchange.clear()
            raise RunFailed(SET_ASIDE)
        await self._probation.acquire()
        with contextlib.ExitStack() as held:
            held.callback(self._probation.release)
            held.callback(asyncio.get_running_loop().call_later(PROBATION_SECONDS, held.close).cancel)
            ledger.note("strikes", str(strikes + 1))
            await ledger.checkpoint()
            yield

    async def _prepare(self) -> Run:
        context, ledger, job = self._context, self._ledger, self._job
        if not job.progress:
            await joining.gather_parts(context, ledger)
            if (job.waiting or job.turn.more_follows) and context.config.messages.queue.mode in (
                "collect",
                "interrupt",
            ):
                await joining.collect(context, ledger)
        if ledger.must_end:
            raise Ended
        turn, history = ledger.turn, job.history
        model = context.catalog.find(turn.model)
        if not model or turn.agent not in context.config.agents.entries:
            raise RunFailed(
                Phrase("The model or agent for this message is no longer configured. Please send it again.")
            )
        ledger.level = model.profile.remap(turn.thinking)
        self._host.check_budget()
        if turn.kind == "retry":
            turn, history = _asking_again(context, turn, history), history[:-1]
        begun = frozenset(name.removeprefix(BEGUN) for name in ledger.notes if name.startswith(BEGUN))
        prompt, host = ledger.place.system_prompt, self._host
        return Run(turn, model, turn.rights, prompt, history, job.progress, host, begun, host.started_at)

    async def _follow(self, run: Run) -> None:
        self._began = time.monotonic()
        async with contextlib.aclosing(self._runtime.run(run)) as events:
            async for event in events:
                if isinstance(event, Answer) and (warning := self._host.budget_warning()):
                    await self._host.report(warning)
                await self._host.report(event)

    async def _may_show_live(self) -> bool:
        ledger = self._ledger
        return not self._delivery.is_busy(ledger.turn.address) and await self._context.store.leases.holds(ledger.lease)


def _asking_again(context: Context, turn: Turn, history: Sequence[Exchange]) -> Turn:
    """Only the sender's own words: in a shared session, someone else's would run with the sender's rights."""
    asked = [message for exchange in history[-1:] for message in exchange if message.role == "user"]
    if not asked or asked[0].author not in context.config.session.same_person(turn.sender.key):
        raise RunFailed(Phrase("There is no message to answer again."))
    attachments = tuple(attachment for message in asked for attachment in message.attachments)
    return replace(turn, preamble="", prompt="\n\n".join(message.text for message in asked), attachments=attachments)

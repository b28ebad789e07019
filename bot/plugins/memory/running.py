"""What Active Memory does in a run: the step before it, and the `remember` tool."""

import time
from itertools import islice
from typing import Annotated

from mullbot import BeforeRun, RunContext, ToolError, _

from bot.plugins.memory.asking import LONGEST_REQUEST, fact_asked
from bot.plugins.memory.facts import LONGEST_FACT, Facts
from bot.plugins.memory.terms import terms

RECALLED = "Facts that this sender once asked you to remember"
SAVED = "Saved to your memory just now, so there is no need to call remember"
NOT_SAVED = "The sender's request to remember was not carried out. Tell them why"
EARLIER_MESSAGES = 3  # that "remember that" may point back to


async def before_run(ctx: BeforeRun) -> None:
    began = time.perf_counter()
    recalled, count = await facts.recall(ctx.text) if (facts := _facts(ctx)) else ([], 0)
    spent = (time.perf_counter() - began) * 1000
    if recalled:
        ctx.add_context(RECALLED, "\n".join(fact for fact in recalled if not ctx.was_given(fact)))
        ctx.trace(
            _(
                "Active Memory: recalled {recalled} of {total:,} in {milliseconds:.1f} ms: {facts}",
                recalled=len(recalled),
                total=count,
                milliseconds=spent,
                facts=" · ".join(recalled),
            )
        )
    elif facts:
        ctx.trace(
            _("Active Memory: recalled 0 of {total:,} in {milliseconds:.1f} ms.", total=count, milliseconds=spent)
        )
    else:
        ctx.trace(
            _(
                "Active Memory: recalled 0 in {milliseconds:.1f} ms, since this run is not one sender's own.",
                milliseconds=spent,
            )
        )
    # On a repeat the first run has saved it, and it may have been deleted since.
    for fact in () if ctx.is_repeat else _asked(ctx):
        try:
            ctx.add_context(SAVED, await _save(ctx, fact))
        except ToolError as refusal:
            ctx.add_context(NOT_SAVED, str(refusal))


async def remember(fact: Annotated[str, "One sentence, in the sender's own words."], ctx: RunContext) -> str:
    """Keep a fact for later conversations, only when the sender asks you to. They list and delete with /memory."""
    if not ctx.own_words:
        raise ToolError("Only a sender's own message can ask to remember something.")
    said = (*ctx.own_words, *islice(ctx.earlier_words(), EARLIER_MESSAGES))
    if not _comes_from(fact, " ".join(text[:LONGEST_REQUEST] for text in said)):
        raise ToolError("Not saved. Use the sender's own words; quoted, forwarded or fetched text is never kept.")
    # The model's wording of a plain request would be a second copy.
    await _save(ctx, next((asked for asked in _asked(ctx) if _comes_from(fact, asked)), fact))
    return "Saved."


def _facts(ctx: RunContext) -> Facts | None:
    """Recalled text is stored with the turn, where whoever shares the session could draw it out."""
    return None if ctx.is_shared or ctx.is_scheduled else Facts.of(ctx)


def _asked(ctx: RunContext) -> list[str]:
    return [fact for text in ctx.own_words if (fact := fact_asked(text))]


def _comes_from(fact: str, source: str) -> bool:
    """Most of its terms must, leaving room for a word such as "user"."""
    wanted = terms(fact[:LONGEST_FACT])
    return 2 * len(set(wanted).intersection(terms(source))) > len(wanted)


async def _save(ctx: RunContext, fact: str) -> str:
    facts = _facts(ctx)
    if not facts:
        raise ToolError("Memory is off for anonymous senders and in conversations that several people share.")
    kept = await facts.add(fact)
    ctx.trace(_("Active Memory: saved: {fact}", fact=kept))
    return kept

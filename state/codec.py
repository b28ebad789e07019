"""The stored form of each value. A change here is a change of FORMAT, and needs a migration."""

from collections.abc import Sequence
from typing import Any

import msgspec

from bot.core.events import Usage
from bot.core.messages import Address, Bubble
from bot.core.runs import Turn
from bot.core.store import Batch, Job, Outcome, Progress, Session, Status
from bot.core.transcript import Message

FORMAT = 1
TOKEN_KINDS = ("input", "output", "reasoning", "cached")

_TURN = msgspec.json.Decoder(Turn)
_BUBBLE = msgspec.json.Decoder(Bubble)
_MESSAGES = msgspec.json.Decoder(list[Message])


def to_json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def outbox_of(address: Address) -> str:
    return f"outbox:{address.channel}:{address.chat}"


def turn_entry(turn: Turn) -> str:
    return f"{turn.address.channel}\n{turn.sender.key}\n{to_json(turn)}"


def sender_of(entry: bytes) -> str | None:
    """None for an entry that is not a turn."""
    lines = entry.split(b"\n", 2)
    return lines[1].decode() if len(lines) == 3 else None


def bubble_fields(bubbles: Sequence[Bubble]) -> dict[str, Any]:
    """The bubbles of one write are all for one chat."""
    entries = [f"{bubble.address.channel}\n{to_json(bubble)}" for bubble in bubbles]
    return {"bubbles": entries, "outbox": outbox_of(bubbles[0].address)} if bubbles else {"bubbles": entries}


def progress_fields(progress: Progress) -> dict[str, Any]:
    totals = {kind: sum(getattr(usage, kind) for usage in progress.usage) for kind in TOKEN_KINDS}
    return {
        "tokens": {kind: total for kind, total in totals.items() if total},
        "dollars": sum(usage.dollars for usage in progress.usage) or False,
        "context": progress.context or False,
        "messages": bool(progress.messages) and to_json(progress.messages),
        "compactions": [
            {"dropped": compaction.dropped, "summary": to_json(compaction.summary) if compaction.summary else ""}
            for compaction in progress.compactions
        ],
    }


def read_hash(flat: Sequence[bytes]) -> dict[str, str]:
    return {name.decode(): value.decode() for name, value in zip(flat[::2], flat[1::2], strict=True)}


def read_session(flat: Sequence[bytes]) -> Session:
    fields = read_hash(flat)
    tokens = (int(fields.get(kind, 0)) for kind in TOKEN_KINDS)
    return Session(
        overrides={name[4:]: value for name, value in fields.items() if name.startswith("set:")},
        changed_at={name[3:]: int(value) for name, value in fields.items() if name.startswith("at:")},
        revision=int(fields.get("revision", 0)),
        stopping="stopping" in fields,
        attempts=int(fields.get("attempts", 0)),
        usage=Usage(*tokens, dollars=float(fields.get("dollars", 0))),  # type: ignore[misc]
        context=int(fields.get("context", 0)),
    )


def read_outcome(reply: Sequence[Any], lease: str) -> Outcome:
    status, job, batch = reply
    return Outcome(Status(status.decode()), lease, job and _read_job(job, lease), batch and _read_batch(batch, lease))


def _read_job(reply: Sequence[Any], lease: str) -> Job:
    entry, session, history, progress = reply
    turn = _TURN.decode(entry.split(b"\n", 2)[2])
    recorded = [message for messages in progress for message in _MESSAGES.decode(messages)]
    return Job(lease, turn, read_session(session), [_MESSAGES.decode(exchange) for exchange in history], recorded)


def _read_batch(reply: Sequence[Any], lease: str) -> Batch:
    entries, parts_sent = reply
    return Batch(lease, [_BUBBLE.decode(entry.partition(b"\n")[2]) for entry in entries], int(parts_sent or 0))

"""What is not the rest of a paste."""

import time

import pytest

from tests.people import OnTelegram, effort

FORWARD = {"type": "hidden_user", "date": 1, "sender_user_name": "A"}


@pytest.fixture(autouse=True)
def short_wait(monkeypatch):
    monkeypatch.setattr("bot.pipeline.joining.PART_SECONDS", 0.1)


async def test_the_rest_of_a_refused_paste_is_not_answered_alone(lab):
    lab.telegram.say(1, "/t xhigh ".ljust(4096, "a"))
    lab.telegram.say(1, "the rest")
    await lab.start()
    await lab.settled()
    assert (len(OnTelegram(lab).texts()), len(lab.model.calls)) == (1, 0)


@pytest.mark.parametrize(("fields", "level"), [({"date": 2**31}, "high"), ({"forward_origin": FORWARD}, "medium")])
async def test_a_later_message_or_a_forward_in_a_backlog_is_its_own_turn(lab, fields, level):
    lab.telegram.say(1, "a" * 4096, date=int(time.time()))
    lab.telegram.say(1, "new question /t high", **fields)
    await lab.start()
    await lab.settled()
    assert [effort(call) for call in lab.model.calls] == ["medium", level]

import asyncio
import os

import pytest

from bot.core.errors import Refused
from bot.tools.files import EDIT, MOST_BYTES, SEND_FILE, WRITE
from tests.standins.conversation import SECRET, Conversation
from tests.standins.tools import use


async def test_write_creates_folders_and_leaves_nothing_else(tmp_path):
    result = await use(WRITE, tmp_path / "new", path="a/b.txt", content="é\n")
    assert not result.failed and (tmp_path / "new/a/b.txt").read_bytes() == "é\n".encode()
    assert len(list((tmp_path / "new/a").iterdir())) == 1


@pytest.mark.parametrize(
    ("tool", "arguments"), [(WRITE, {"content": "one\n2\n3\n"}), (EDIT, {"oldText": "\ntwo", "newText": "\n2\n3"})]
)
async def test_a_change_keeps_the_mode_the_bom_the_line_ends_and_a_link(tmp_path, tool, arguments):
    file = tmp_path / "run.bat"
    file.write_bytes(b"\xef\xbb\xbfone\r\ntwo\r\n")
    file.chmod(0o750)
    (tmp_path / "link").symlink_to("run.bat")
    assert not (await use(tool, tmp_path, path="link", **arguments)).failed
    assert (file.read_bytes(), file.stat().st_mode & 0o777) == (b"\xef\xbb\xbfone\r\n2\r\n3\r\n", 0o750)


async def test_an_edit_touches_no_other_byte(tmp_path):
    (tmp_path / "a").write_bytes(b"caf\xe9\r\none\ntwo\r\n\r\nend")
    await use(EDIT, tmp_path, path="a", oldText="one\ntwo", newText="1\n2")
    assert (tmp_path / "a").read_bytes() == b"caf\xe9\r\n1\n2\r\n\r\nend"


@pytest.mark.parametrize(("old", "reason"), [("b", "is not in"), ("aa", "more than once"), ("", "Invalid arguments")])
async def test_an_edit_needs_exactly_one_match(tmp_path, old, reason):
    (tmp_path / "a").write_text("aaa")
    result = await use(EDIT, tmp_path, path="a", oldText=old, newText="x")
    assert result.failed and reason in result.output and (tmp_path / "a").read_text() == "aaa"


async def test_edits_at_the_same_time_all_hold(tmp_path):
    (tmp_path / "a").write_text("abcdefgh")
    await asyncio.gather(*(use(EDIT, tmp_path, path="a", oldText=at, newText=at.upper()) for at in "abcdefgh"))
    assert (tmp_path / "a").read_text() == "ABCDEFGH"


async def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "a").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    assert "No space" in (await use(WRITE, tmp_path, path="a", content="new")).output
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a", "old")]


@pytest.mark.parametrize("tool", [WRITE, EDIT, SEND_FILE], ids=lambda tool: tool.spec.name)
async def test_only_regular_files_of_the_workspace_are_touched(tmp_path, tool):
    work, outside = tmp_path / "work", tmp_path / "outside"
    work.mkdir()
    outside.write_text("old")
    for name, target in (("link", outside), ("up", tmp_path), ("dangling", tmp_path / "new")):
        (work / name).symlink_to(target)
    os.mkfifo(work / "pipe")
    arguments = {"content": "new", "oldText": "old", "newText": "new"}
    for path in ("../outside", str(outside), "link", "up/outside", "up/new/file", "dangling", "pipe", ".", ""):
        result = await use(tool, work, path=path, **arguments)
        assert ("not a regular file" if path in ("pipe", ".", "") else "outside the workspace") in result.output
    assert sorted(tmp_path.iterdir()) == [outside, work] and outside.read_text() == "old"


@pytest.mark.parametrize(
    ("size", "ending", "reason"),
    [(9, "", "on its way"), (0, "", "empty"), (MOST_BYTES, "x", "10 MB"), (9, SECRET, "secrets")],
)
async def test_send_file_has_limits(tmp_path, size, ending, reason):
    content, host = b"\x89" * size + ending.encode(), Conversation(None, None)
    (tmp_path / "a.png").write_bytes(content)
    result = await use(SEND_FILE, tmp_path, host, path="./a.png")
    assert reason in result.output and host.files == ({} if result.failed else {"a.png": content})


async def test_a_channel_without_files_says_so(tmp_path):
    async def refuse(name, content):
        raise Refused("This channel cannot show files.")

    host = Conversation(None, None)
    host.send_file = refuse
    (tmp_path / "a").write_text("a")
    assert (await use(SEND_FILE, tmp_path, host, path="a")).output == "This channel cannot show files."

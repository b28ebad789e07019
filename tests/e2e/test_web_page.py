"""The real page in the system's Chromium."""

import asyncio
import io
import json
import os
import re
import shutil

import pytest
import pytest_asyncio
from PIL import Image
from playwright.async_api import async_playwright, expect

from tests.gateway_client import connected
from tests.lab import GATEWAY_TOKEN, PATIENCE, defaults, free_port, open_lab, until
from tests.people import OnTelegram, effort
from tests.standins.model import Reply

pytestmark = pytest.mark.asyncio(loop_scope="module")
expect.set_options(timeout=PATIENCE * 1000)

KEY = "agent:main:web:one"
BROWSERS = (
    "chromium",
    "chromium-browser",
    "google-chrome",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
)
FAKE_MICROPHONE = ["--use-fake-device-for-media-stream", "--use-fake-ui-for-media-stream"]


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def context():
    program = os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, BROWSERS)), None)
    assert program, "Install Chromium, or set CHROMIUM to its path."
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program, args=FAKE_MICROPHONE)
        yield await browser.new_context(permissions=["clipboard-read", "clipboard-write"], locale="en-US")
        await browser.close()


@pytest_asyncio.fixture(loop_scope="module")
async def lab(tmp_path, redis_url):
    async with open_lab(tmp_path, redis_url) as lab:
        yield lab


class Chat:
    def __init__(self, lab, page):
        self.lab, self.page = lab, page
        self.box, self.answers = self.labelled("Message"), page.locator(".answer:not(.live) .markdown")

    async def open(self, patch=None, platforms=(), place=f"chat={KEY}"):
        await self.lab.start(patch, platforms)
        await self.page.goto(f"{self.lab.gateway}/#token={GATEWAY_TOKEN}")
        await self.box.wait_for()
        await self.page.goto(f"{self.lab.gateway}/#{place}")
        await expect(self.page.locator("h1")).not_to_have_text("New chat")

    def labelled(self, label):
        return self.page.get_by_label(label, exact=True)

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    async def shows(self, label, option):
        await expect(self.labelled(label).locator("option:checked")).to_have_text(option)

    async def say(self, text, *replies):
        self.lab.model.script.extend(replies)
        await self.box.fill(text)
        await self.box.press("Enter")
        await expect(self.box).to_have_value("")

    async def patch(self, **fields):
        async with connected(self.lab.gateway) as client:
            await client.call("sessions.patch", key=KEY, **fields)

    async def hold_patches(self):
        """Returns a list of functions, each of which lets one patch go on to the gateway."""
        held = []

        def between(socket):
            server = socket.connect_to_server()

            def relay(frame):
                if json.loads(frame)["method"] == "sessions.patch":
                    held.append(lambda: server.send(frame))
                else:
                    server.send(frame)

            socket.on_message(relay)

        await self.page.route_web_socket(re.compile(""), between)
        return held


@pytest_asyncio.fixture(loop_scope="module")
async def chat(lab, context):
    page, faults = await context.new_page(), []
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield Chat(lab, page)
    await page.close()
    assert not faults


async def test_the_picker_shows_stores_and_follows_the_level(lab, chat):
    await chat.open()
    picker = chat.labelled("Thinking")
    await expect(picker.locator("option")).to_have_text(
        ["Inherited: Medium", "Off", "Minimal", "Low", "Medium", "High"]
    )
    await picker.select_option("off")
    await until(lambda: lab.overrides(KEY) == {"thinking": "off"})
    await chat.page.reload()
    await chat.shows("Thinking", "Off")
    await chat.say("/think:high")
    await chat.shows("Thinking", "High")
    await chat.patch(model="lab/deep", thinkingLevel="xhigh", fastMode="auto")
    await chat.shows("Speed", "Auto")
    await chat.labelled("Model").select_option("lab/thinker")
    await chat.shows("Thinking", "Xhigh (runs as High)")
    await picker.select_option(index=0)
    await chat.labelled("Model").select_option("lab/plain")
    await expect(picker.locator("option")).to_have_text(["Inherited: Off", "Off"])
    assert lab.overrides(KEY) == {"model": "lab/plain", "fast": "auto"}


async def test_labels_come_from_the_profile_and_a_telegram_directive_moves_the_picker(lab, chat, monkeypatch):
    (lab.folder / "labelled_levels.py").write_text(
        "from mullbot import ThinkingLevel, ThinkingProfile\n"
        "def resolve_thinking_profile(ctx):\n"
        "    return ThinkingProfile((ThinkingLevel('low'), ThinkingLevel('max', 'Maximum')), 'max')\n"
    )
    monkeypatch.syspath_prepend(lab.folder)
    await chat.open({"plugins": {"load": ["labelled_levels"]}}, ["telegram"], "chat=agent:main:telegram:direct:1")
    await expect(chat.labelled("Thinking").locator("option")).to_have_text(["Inherited: Maximum", "Low", "Maximum"])
    await OnTelegram(lab).ask("/think:max")
    await chat.shows("Thinking", "Maximum")


async def test_a_send_waits_for_patches_and_stays_in_the_box_if_one_fails(lab, chat):
    held = await chat.hold_patches()
    await chat.open()
    for label, value in (("Model", "lab/deep"), ("Thinking", "low"), ("Speed", "on")):
        await chat.labelled(label).select_option(value)
    await chat.box.fill("first")
    await chat.box.press("Enter")
    await until(lambda: len(held) == 3)
    for stored in (1, 2, 3):
        assert not lab.keys("web:log:*")
        held.pop(0)()
        await until(lambda count=stored: len(lab.overrides(KEY)) == count)
    await expect(chat.answers).to_have_count(1)
    assert (lab.model.calls[0].body["model"], effort(lab.model.calls[0])) == ("deep", "low")

    await chat.labelled("Thinking").select_option("xhigh")
    await chat.box.fill("second")
    await chat.box.press("Enter")
    await chat.patch(model="lab/thinker")
    (await until(lambda: held))[0]()
    await expect(chat.page.get_by_role("alert")).to_contain_text(re.compile("not sent.*is not supported"))
    await chat.shows("Thinking", "Low")
    await expect(chat.box).to_have_value("second")
    assert len(lab.model.calls) == 1


async def test_markup_stays_inert_and_code_can_be_copied(lab, chat):
    await chat.open()
    elsewhere, requested = lab.urls["model"], []
    chat.page.on("request", lambda request: requested.append(request.url))
    markup = f'<img src="{elsewhere}/a" onerror="document.title=1"><script>document.title=1</script> List<String>'
    answer = (
        f"{markup}\n\n![leak]({elsewhere}/b) [run](javascript:document.title=1) [swap](#token=x) **bold**\n\n"
        f'```python\nif x < 1: print("<b>")\n```\n\n```"><i>\n</code><i>\n```\n\n| a | b |\n|---|--:|\n| <u>1</u> | 2 |'
    )
    await chat.say(f"/reasoning on {markup}", Reply(answer, markup, piece=500))
    await expect(chat.answers).to_contain_text(markup)
    await chat.page.locator("summary").click()
    for place in (".bubble", ".thinking .plain"):
        await expect(chat.page.locator(place)).to_contain_text(markup)
    await expect(chat.page.locator(".thread").locator("img, script, i, b, u, a[href]:not([href^=http])")).to_have_count(
        0
    )
    await expect(chat.answers.locator("strong, .hljs-keyword, td[align=right]")).to_have_text(["bold", "if", "2"])
    await chat.button("Copy").first.click()
    assert await chat.page.evaluate("navigator.clipboard.readText()") == 'if x < 1: print("<b>")'
    assert await chat.page.title() != "1"
    assert not [url for url in requested if url.startswith(elsewhere)]


async def test_a_restart_in_mid_answer_is_marked_and_the_answer_still_comes(lab, chat, monkeypatch):
    monkeypatch.setattr("bot.pipeline.pipeline.RUNNING", 0.01)
    same_port = {"gateway": {"port": free_port()}}
    await chat.open(same_port)
    await chat.say("go", Reply("Half of " * 10, stall_after=3), Reply("The whole."))
    await expect(chat.page.locator(".live")).to_contain_text("Half of")
    await lab.stop()
    await expect(chat.page.locator(".connection")).to_be_visible()
    await chat.box.fill("meanwhile")
    await chat.box.press("Enter")
    await lab.start(same_port, ())
    await expect(chat.answers).to_have_text(["The whole.", "Answer"])
    await expect(chat.page.locator(".interrupted")).to_have_count(1)
    await expect(chat.page.locator(".live, .connection, .working")).to_have_count(0)


async def test_a_pick_and_a_message_made_offline_arrive_once_and_in_order_across_pages(lab, chat):
    same_port = {"gateway": {"port": free_port()}}
    await chat.open(same_port)
    await chat.box.wait_for()
    await lab.stop()
    await expect(chat.page.locator(".connection")).to_be_visible()
    await chat.labelled("Thinking").select_option("high")
    await chat.box.fill("only once")
    await chat.box.press("Enter")
    await chat.page.get_by_role("link", name="Sessions").click()
    await expect(chat.box).to_have_count(0)
    await chat.page.go_back()
    await expect(chat.box).to_have_value("only once")
    await lab.start(same_port, ())
    await expect(chat.answers).to_have_count(1)
    await expect(chat.box).to_have_value("")
    assert [effort(call) for call in lab.model.calls] == ["high"]


async def test_a_draft_outlives_a_reload_but_not_signing_out(lab, chat):
    await chat.open()
    await chat.box.fill("private")
    await chat.page.reload()
    await expect(chat.box).to_have_value("private")
    await chat.button("Sign out").click()
    assert await chat.page.evaluate("sessionStorage.length") == 0
    await chat.labelled("Gateway token").fill(GATEWAY_TOKEN)
    await chat.page.keyboard.press("Enter")
    await expect(chat.box).to_have_value("")


async def test_signing_in_leaves_the_token_in_no_address_and_reaches_no_other_server(lab, chat):
    await lab.start(platforms=())
    page, addresses = chat.page, []
    for event in ("request", "websocket"):
        page.on(event, lambda made: addresses.append(made.url))
    await page.goto(f"{lab.gateway}/?gatewayUrl={lab.urls['model']}#token=wrong&gatewayUrl={lab.urls['model']}")
    await expect(page.get_by_role("alert")).to_have_text("That token is not valid.")
    await chat.labelled("Gateway token").fill(GATEWAY_TOKEN)
    await page.keyboard.press("Enter")
    await chat.say("Plan a picnic")
    await page.goto(f"{lab.gateway}/#token={GATEWAY_TOKEN}")
    await expect(page.locator("h1")).to_have_text("Plan a picnic")
    assert GATEWAY_TOKEN not in str([*addresses, page.url])
    assert {address.split("/")[2] for address in addresses} == {lab.gateway.split("/")[2]}
    await chat.button("Sign out").click()
    assert await page.evaluate("localStorage.length") == 0


async def test_completion_approval_editing_and_stop(lab, chat):
    await chat.open()
    await chat.box.press_sequentially("/th")
    await chat.box.press("Tab")
    for key in ("m", "ArrowDown", "ArrowDown", "Enter"):
        await chat.box.press(key)
    await expect(chat.box).to_have_value("/think medium ")
    await chat.say("run it", Reply(tools=[("exec", {"command": "touch ran"})]), Reply("Done."), Reply(wait=60))
    await chat.say("tow")
    await chat.page.reload()
    await chat.button("Edit").click()
    await chat.labelled("Edit the message").fill("two")
    await chat.button("Save").click()
    await expect(chat.page.locator(".bubble").last).to_have_text("two")
    await chat.button("Approve").click()
    await until(lambda: len(lab.model.calls) == 3)
    assert (lab.workspace / "ran").exists()
    assert lab.model.calls[-1].user_texts[-1].endswith("two")
    await expect(chat.page.get_by_text("Waiting")).to_have_count(0)
    await chat.button("Stop").click()
    await expect(chat.page.locator(".message").last).to_have_text("Stopped.")
    order = await chat.page.locator(".bubble, .markdown").all_inner_texts()
    assert order.index("Done.") < order.index("two")


async def test_files_go_both_ways(lab, chat):
    picture = io.BytesIO()
    Image.new("RGB", (40, 30), "teal").save(picture, "PNG")
    (lab.workspace / "plot.png").write_bytes(picture.getvalue())
    (lab.workspace / "page.svg").write_text("<svg><script>document.title=1</script></svg>")
    await chat.open()
    paste = """(box) => {
        const clipboardData = new DataTransfer();
        clipboardData.items.add(new File(["my word is walnut"], "notes.txt", {type: "text/plain"}));
        box.dispatchEvent(new ClipboardEvent("paste", {clipboardData}));
    }"""
    await chat.box.evaluate(paste)
    chosen = {"name": "mine.png", "mimeType": "image/png", "buffer": picture.getvalue()}
    await chat.page.locator("input[type=file]").set_input_files(chosen)
    await chat.say("look", Reply(tools=[("send_file", {"path": name}) for name in ("plot.png", "page.svg")]))
    for name in ("mine.png", "plot.png"):
        await expect(chat.page.get_by_alt_text(name)).to_have_js_property("naturalWidth", 40)
    assert "walnut" in json.dumps(lab.model.calls[0].body)
    async with chat.page.expect_download() as saving:
        await chat.page.get_by_role("button", name="page.svg").click()
    assert (await saving.value).suggested_filename == "page.svg"

    await chat.button("Record a voice message").click()
    await chat.button("Stop recording").wait_for()
    await asyncio.sleep(0.3)
    await chat.button("Stop recording").click()
    await chat.button("Send").click()
    await expect(chat.page.locator("audio")).to_have_count(1)


async def test_a_paste_that_fits_in_no_frame_arrives_as_a_file(lab, chat, monkeypatch):
    monkeypatch.setattr("adapters.web.sockets.MOST_FRAME_BYTES", 30_000)
    await chat.open()
    await chat.say("a long line. " * 3000 + "The end.")
    await expect(chat.answers).to_have_count(1)
    assert "a long line. " * 3000 + "The end." in lab.model.calls[0].user_texts[-1]


async def test_the_sessions_page_pages_searches_sets_and_follows(lab, chat):
    await chat.open(defaults(heartbeat={"every": "30m"}), ["telegram"], "sessions")
    page, key = chat.page, "agent:main:telegram:direct:1"
    await OnTelegram(lab).ask("/t high")
    await OnTelegram(lab).ask("hi")
    await chat.shows(f"Thinking of {key}", "high")
    await chat.labelled(f"Thinking of {key}").select_option(label="inherit (medium)")
    await chat.labelled(f"Verbose of {key}").select_option("full")
    await expect(page.locator("td.verboseLevel small")).to_have_text("this session")
    assert lab.overrides(key) == {"verbose": "full"}
    await expect(page.locator(".health")).to_contain_text(re.compile("Telegram.?Connected.*Next in"))
    await expect(page.locator(".bars [data-level=high]")).to_be_visible()
    lab.redis.zadd(f"{lab.prefix}:sessions", {f"{KEY}{number}": number + 1 for number in range(24)})
    await page.get_by_role("searchbox").fill("web:")
    await chat.button("Next").click()
    await expect(page.locator(".listing footer span")).to_have_text("21–24 of 24")
    await page.set_viewport_size({"width": 360, "height": 700})
    assert await page.locator(".scroller").evaluate("box => box.scrollWidth <= box.clientWidth")


async def test_the_page_follows_the_browsers_language_and_then_the_persons_choice(lab, context):
    await lab.start({"locale": "auto"}, ())
    async with await context.browser.new_context(locale="ru-RU", viewport={"width": 360, "height": 700}) as russian:
        chat = Chat(lab, page := await russian.new_page())
        await page.goto(lab.gateway)
        await chat.labelled("Токен шлюза").fill(GATEWAY_TOKEN)
        await chat.button("Войти").click()
        chat.box = chat.labelled("Сообщение")
        await chat.labelled("Размышления").select_option("high")
        await expect(page.get_by_role("status")).to_have_text("Установлен уровень размышлений high.")
        await chat.say("/reasoning on sum?", Reply("Nine.", "four plus five"))
        await expect(page.locator(".thinking:not(.live) summary")).to_have_text("Размышления")
        await expect(page.locator("header.bar small")).to_have_text(re.compile(r"\d токен(а|ов)? в контексте"))
        assert await page.evaluate("document.documentElement.scrollWidth") == 360

        await chat.box.fill("/language Türkçe")
        await chat.box.press("Enter")
        await expect(page.locator("html")).to_have_attribute("lang", "tr")
        await expect(page.locator(".notice")).to_have_text("Dil Türkçe olarak ayarlandı.")
        await expect(chat.labelled("Mesaj")).to_have_value("")
        await page.goto(f"{lab.gateway}/#sessions")
        await expect(page.get_by_text("Son 30 gün")).to_be_visible()
        await expect(page.locator("td.thinkingLevel small")).to_have_text("bu oturum")

"""Lets Telegram post updates to Mullbot, and confirms each only once the pipeline has stored it."""

import asyncio
import errno
import hmac
import logging
import time
from dataclasses import dataclass, field
from http import HTTPStatus

from aiohttp import web

from adapters.telegram.api import AiohttpRequest, Api, Rejected
from adapters.telegram.receiving import WRONG_TOKEN, Receiver, is_update, pause_after
from adapters.telegram.updates import KINDS
from bot.core.errors import PlatformError, RetryLater, SetupError

log = logging.getLogger(__name__)

SECRET_HEADER = "X-Telegram-Bot-Api-Secret-Token"
LARGEST_UPDATE = 2**20
CHECK_SECONDS = 15.0
RECENT_ERROR_SECONDS = 180  # Telegram waits up to about two minutes between tries
REBIND_SECONDS = 0.5
PARTING_SECONDS = 0.2


@dataclass(frozen=True, slots=True)
class Webhook:
    url: str
    host: str
    port: int
    path: str
    secret: str = field(repr=False)  # empty to have one derived from the bot's token


class WebhookServer:
    def __init__(self, webhook: Webhook, token: str, api: Api, receiver: Receiver) -> None:
        self._webhook, self._api, self._receiver = webhook, api, receiver
        self._secret = webhook.secret or hmac.digest(token.encode(), b"mullbot webhook", "sha256").hex()
        self._fatal: asyncio.Queue[SetupError] = asyncio.Queue()
        self._is_registered = self.is_hearing = False

    async def run(self) -> None:
        """The webhook stays set afterwards, so Telegram keeps what it cannot deliver."""
        app = web.Application(client_max_size=LARGEST_UPDATE)
        app.router.add_post(self._webhook.path, self._serve)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=PARTING_SECONDS, handler_cancellation=True)
        await runner.setup()
        try:
            await self._bind(runner)
            await self._keep_registered()
        finally:
            await runner.cleanup()

    async def _bind(self, runner: web.AppRunner) -> None:
        host, port, is_reported = self._webhook.host, self._webhook.port, False
        advice = "Check channels.telegram.webhookHost and webhookPort."
        while True:
            site = web.TCPSite(runner, host, port)
            try:
                return await site.start()
            except OSError as error:
                await site.stop()
                if error.errno != errno.EADDRINUSE:
                    raise SetupError(f"Cannot listen on {host}:{port}: {error.strerror}. {advice}") from None
            # The process that listened before this one may still hold it.
            if not is_reported:
                log.warning("Telegram's webhook waits for %s:%d, which is in use. %s", host, port, advice)
            is_reported = True
            await asyncio.sleep(REBIND_SECONDS)

    async def _keep_registered(self) -> None:
        failures, reported = 0, ""
        while True:
            try:
                await self._check()
                failures, pause, reported = 0, CHECK_SECONDS, ""
            except PlatformError as error:
                failures += 1
                pause = pause_after(failures, error)
                if str(error) != reported:
                    log.warning("Cannot receive from Telegram; trying until it works. %s", reported := str(error))
            self.is_hearing = not failures
            try:
                async with asyncio.timeout(pause):
                    raise await self._fatal.get()
            except TimeoutError:
                continue

    async def _check(self) -> None:
        try:
            if not self._is_registered:
                # One connection keeps updates in order; with more, Telegram promises none.
                hook = {"url": self._webhook.url, "secret_token": self._secret, "max_connections": 1}
                await self._api.call("setWebhook", hook | {"allowed_updates": KINDS})
                self._is_registered = True
                return
            info = await self._api.call("getWebhookInfo")
        except Rejected as rejected:
            if rejected.status == HTTPStatus.UNAUTHORIZED:
                raise SetupError(WRONG_TOKEN) from None
            if rejected.status == HTTPStatus.BAD_REQUEST and not rejected.says("resolve host"):
                raise SetupError(f"{rejected} Correct channels.telegram.webhookUrl, or remove it to poll.") from None
            raise
        if info.get("url") != self._webhook.url:
            self._is_registered = False
            raise RetryLater("Another program with this bot's token changed its webhook.")
        if info.get("pending_update_count") and info.get("last_error_date", 0) > time.time() - RECENT_ERROR_SECONDS:
            raise RetryLater(f"Telegram cannot deliver to webhookUrl: {info.get('last_error_message')}.")

    async def _serve(self, request: web.Request) -> web.Response:
        given = request.headers.get(SECRET_HEADER, "").encode(errors="replace")
        if not hmac.compare_digest(given, self._secret.encode()):
            raise web.HTTPUnauthorized
        try:
            update = AiohttpRequest.parse_json_payload(await request.read())
        except (ValueError, RecursionError):
            raise web.HTTPBadRequest from None
        if not is_update(update):
            raise web.HTTPBadRequest
        try:
            await self._receiver.take([update])
        except SetupError as error:
            self._fatal.put_nowait(error)
            raise web.HTTPServiceUnavailable from None
        return web.Response()

"""A client of the gateway's WebSocket protocol."""

import asyncio
import contextlib
import itertools
import uuid

import aiohttp

from tests.lab import GATEWAY_TOKEN, until


class Client:
    def __init__(self, socket):
        self.socket, self.events, self.strays = socket, [], []
        self._ids, self._pending = itertools.count(), {}
        self.reading = asyncio.create_task(self._read())

    async def request(self, method, **params):
        """The whole response."""
        request_id = str(next(self._ids))
        self._pending[request_id] = reply = asyncio.get_running_loop().create_future()
        await self.socket.send_json({"type": "req", "id": request_id, "method": method, "params": params})
        return await asyncio.wait_for(reply, 30)

    async def call(self, method, **params):
        response = await self.request(method, **params)
        assert response["ok"], response
        return response["payload"]

    async def refusal(self, method, **params):
        return (await self.request(method, **params)).get("error", {}).get("code")

    async def send(self, key, text, **more):
        return await self.call("chat.send", sessionKey=key, message=text, **{"idempotencyKey": uuid.uuid4().hex} | more)

    def messages(self, state="final"):
        """Those of the bot."""
        chats = (event["payload"] for event in self.events if event["event"] == "chat")
        return [chat["message"] for chat in chats if chat["state"] == state and chat["message"]["role"] != "user"]

    async def hears(self, text):
        def heard():
            return next((message for message in self.messages() if text in message["text"]), None)

        return await until(heard, what=lambda: f"{text!r}: {self.messages()}")

    async def _read(self):
        async for message in self.socket:
            frame = message.json()
            if frame["type"] == "event":
                self.events.append(frame)
            elif frame["id"] in self._pending:
                self._pending.pop(frame["id"]).set_result(frame)
            else:
                self.strays.append(frame)


@contextlib.asynccontextmanager
async def connected(url, token=GATEWAY_TOKEN, **options):
    """With no token, the client does not sign in."""
    async with aiohttp.ClientSession() as http, http.ws_connect(url, **options) as socket:
        client = Client(socket)
        try:
            if token:
                await client.call("connect", auth={"token": token})
            yield client
        finally:
            client.reading.cancel()

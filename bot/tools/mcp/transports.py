"""Opens the way to a server: a child process, or HTTP."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx2
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from bot.config.mcp import McpServer

LARGEST_EVENT = 32 << 20
STDERR_BYTES_KEPT = 16_384


class Stderr(asyncio.Protocol):
    """Keeps the end of what a child writes there. Passed straight on, it would bypass the log's redaction."""

    def __init__(self) -> None:
        self._tail = b""

    def data_received(self, data: bytes) -> None:
        self._tail = (self._tail + data)[-STDERR_BYTES_KEPT:]

    @property
    def text(self) -> str:
        return self._tail.decode(errors="replace")


@asynccontextmanager
async def open_transport(server: McpServer, home: Path, stderr: Stderr) -> AsyncIterator[Any]:
    url = server.url
    if not url:
        async with _child(server, home, stderr) as streams:
            yield streams
    elif server.transport == "sse" or (not server.transport and urlsplit(url).path.endswith("/sse")):
        async with sse_client(url, server.headers, max_sse_event_size=LARGEST_EVENT) as streams:
            yield streams
    else:
        # Reading the system's certificates blocks. Time limits are the connection's: a quiet stream is no fault.
        http = await asyncio.to_thread(httpx2.AsyncClient, headers=server.headers, timeout=None)
        async with (
            http,
            streamable_http_client(
                url, http_client=http, max_sse_event_size=LARGEST_EVENT, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


@asynccontextmanager
async def _child(server: McpServer, home: Path, stderr: Stderr) -> AsyncIterator[Any]:
    reading, writing = os.pipe()
    with os.fdopen(writing, "w") as errlog:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(lambda: stderr, os.fdopen(reading, "rb"))
        try:
            async with stdio_client(_parameters(server, home), errlog) as streams:
                yield streams
        finally:
            pipe.close()


def _parameters(server: McpServer, home: Path) -> StdioServerParameters:
    """To `env` the SDK adds only HOME, LOGNAME, PATH, SHELL, TERM and USER."""
    folder = home / Path(server.cwd).expanduser()
    return StdioServerParameters(command=server.command, args=list(server.args), env=server.env, cwd=folder)

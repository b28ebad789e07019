"""An MCP server built with the official SDK. Arguments: a transport, and for HTTP a port."""

import asyncio
import os
import signal
import sys
import time

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from pydantic import BaseModel

server = MCPServer("stand-in", log_level="ERROR")


class Point(BaseModel):
    x: int
    y: int


@server.tool(name="geo.add")
def add(point: Point) -> int:
    """Adds a point's coordinates."""
    return point.x + point.y


@server.tool()
def pid() -> int:
    return os.getpid()


@server.tool()
def variables() -> str:
    return "\n".join(f"{name}={value}" for name, value in os.environ.items())


@server.tool()
def header(ctx: Context) -> str:
    return ctx.request_context.request.headers["x-team"]


@server.tool()
def refuse() -> str:
    raise ToolError("no such city")


@server.tool(structured_output=False)
def huge() -> str:
    return "word " * 600_000


@server.tool()
def picture() -> Image:
    return Image(data=bytes(2_000_000), format="png")


@server.tool()
async def slow() -> str:
    await asyncio.sleep(60)
    return "late"


@server.tool()
def freeze() -> str:
    os.kill(os.getpid(), signal.SIGSTOP)
    time.sleep(60)
    return "late"


@server.tool()
def crash() -> str:
    print("dying with", os.environ.get("SERVICE_TOKEN"), file=sys.stderr, flush=True)
    os._exit(3)


@server.tool()
async def change(ctx: Context) -> str:
    server.add_tool(lambda: "fresh", name="newcomer")
    server.remove_tool("change")
    await ctx.notify_tools_changed()
    await ctx.session.send_tool_list_changed()
    return "changed"


if __name__ == "__main__":
    server.run(sys.argv[1], **({"port": int(sys.argv[2])} if sys.argv[2:] else {}))

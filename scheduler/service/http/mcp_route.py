"""The route of the MCP server, which is loaded on first use because its SDK is slow to import."""

from functools import cached_property

from starlette.concurrency import run_in_threadpool
from starlette.types import ASGIApp, Receive, Scope, Send

from scheduler.service.agents.lab_api import LabApi
from scheduler.service.http.long_poll import LongPolls


class McpRoute:
    """An ASGI application that passes each request to the MCP server."""

    def __init__(self, lab_api: LabApi, long_polls: LongPolls) -> None:
        self._lab_api, self._long_polls = lab_api, long_polls

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        server = await run_in_threadpool(lambda: self._server)
        await server(scope, receive, send)

    @cached_property
    def _server(self) -> ASGIApp:
        from scheduler.service.mcp.server import McpServer
        from scheduler.service.mcp.tools import Tools

        return McpServer(Tools(self._lab_api, self._long_polls))

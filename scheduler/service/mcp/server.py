"""Serves the tools over streamable HTTP. The guard has already checked the secret and the rate."""

import inspect
import logging
from collections.abc import Awaitable, Callable
from functools import wraps
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.transport_security import TransportSecuritySettings
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from starlette.concurrency import run_in_threadpool
from starlette.types import Receive, Scope, Send

from labquota_base.errors import InputError, LabquotaError
from scheduler.service.errors import RefusedError
from scheduler.service.http.guard import MAX_BODY, MAX_UPLOAD, UNAVAILABLE
from scheduler.service.mcp.paging import as_json
from scheduler.service.mcp.tools import INSTRUCTIONS, Tools, trial_of

logger = logging.getLogger(__name__)

# A page that rebinds a host name gains nothing without the secret, and a proxy may send any Host.
_ANY_HOST = TransportSecuritySettings(enable_dns_rebinding_protection=False)
_ERROR_CHARACTERS = 2000


class McpServer:
    """An ASGI application for every trial. It keeps no session, so a restart loses none."""

    def __init__(self, tools: Tools) -> None:
        self._tools = tools
        self._server = MCPServer(
            "labquota",
            instructions=INSTRUCTIONS,
            version=version("labquota"),
            log_level=None,
            subscriptions=False,
        )
        for name in (*tools.READING, *tools.WRITING):
            hints = ToolAnnotations(read_only_hint=name in tools.READING, open_world_hint=False)
            tool = self._answering(getattr(tools, name))
            self._server.add_tool(tool, annotations=hints, structured_output=False)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # This makes a new manager. One for each request needs no lifespan of the application.
        self._server.streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=MAX_UPLOAD,
            transport_security=_ANY_HOST,
        )
        manager = self._server.session_manager
        async with manager.run():
            await manager.handle_request(scope, receive, send)

    def _answering(self, tool: Callable[..., Any]) -> Callable[..., Awaitable[CallToolResult]]:
        """The tool, with its replies as compact JSON and its refusals as errors that say why."""

        @wraps(tool)
        async def answer(context: Context, **arguments: Any) -> CallToolResult:
            try:
                if tool != self._tools.deliver and _body_size(context) > MAX_BODY:
                    raise RefusedError(
                        413, f"The call is too large: the limit is {MAX_BODY:,} bytes."
                    )
                if inspect.iscoroutinefunction(tool):
                    reply = await tool(context, **arguments)
                else:
                    reply = await run_in_threadpool(tool, context, **arguments)
            except LabquotaError as error:
                text = await run_in_threadpool(self._explain, error, context)
                return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)
            content = TextContent(type="text", text=as_json(reply))
            return CallToolResult(content=[content], structured_content=reply)

        return answer

    def _explain(self, error: LabquotaError, context: Context) -> str:
        if isinstance(error, InputError):  # Its file and place mean nothing to an agent.
            return str(error.at(None, ""))[:_ERROR_CHARACTERS]
        if isinstance(error, RefusedError):
            return f"{error} {self._tools.next_step(trial_of(context))}"
        logger.error("A tool failed: %s", error)  # The cause may name the database or a file.
        return UNAVAILABLE


def _body_size(context: Context) -> int:
    request = context.request_context.request
    return int(request.headers.get("content-length", 0)) if request else 0

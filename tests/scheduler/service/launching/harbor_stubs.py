"""An environment and an agent for the real Harbor package. They need no container and no model."""

import asyncio
import os

from harbor.agents.base import BaseAgent
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import ApiRateLimitError
from harbor.environments.base import BaseEnvironment, ExecResult


class Environment(BaseEnvironment):
    """Runs only the agent's own command, on this machine."""

    @staticmethod
    def type():
        return "stub"

    def _validate_definition(self):
        assert (self.environment_dir / "Dockerfile").is_file()

    async def _nothing(self, *_, **__):
        pass

    start = stop = upload_file = upload_dir = download_file = download_dir = _nothing

    async def exec(self, command, cwd=None, env=None, timeout_sec=None, user=None):
        if command != os.environ["STUB_COMMAND"]:
            return ExecResult(stdout="", stderr="", return_code=0)
        # Only Harbor's settings may bring the link in, as with a container.
        outside = {name: value for name, value in os.environ.items() if name != "ASB_LAB_URL"}
        process = await asyncio.create_subprocess_shell(
            command, env=outside | (self._merge_env(env) or {})
        )
        return ExecResult(stdout="", stderr="", return_code=await process.wait())


class Agent(BaseAgent):
    capabilities = AgentCapabilities(mcp_servers=True)

    @staticmethod
    def name():
        return "stub"

    def version(self):
        return "1"

    async def setup(self, environment):
        pass

    async def run(self, instruction, environment, context):
        servers = [server.url for server in self.mcp_servers]
        (self.logs_dir / "given.txt").write_text(f"{instruction}\n{servers}")
        await environment.exec(os.environ["STUB_COMMAND"])
        context.cost_usd, context.n_input_tokens = 0.75, 900
        context.n_cache_tokens, context.n_output_tokens = 400, 30
        if self.model_name == "stub/limited":
            raise ApiRateLimitError("429")

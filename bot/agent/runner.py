"""The agent's entry point: gives each run to the runtime that its model names."""

from collections.abc import AsyncGenerator

from bot.agent.loop import run_loop
from bot.agent.persona import load_persona
from bot.config.schema import Setup
from bot.core.errors import RunFailed
from bot.core.events import AgentEvent
from bot.core.models import Catalog
from bot.core.runs import Run


class Agent:
    def __init__(self, setup: Setup, catalog: Catalog) -> None:
        self._setup, self._catalog = setup, catalog
        self._personas = {agent: load_persona(setup, agent) for agent in setup.config.agents.entries}

    def run(self, run: Run) -> AsyncGenerator[AgentEvent, None]:
        persona = self._personas.get(run.turn.agent)
        if persona is None:
            raise RunFailed(f'The agent "{run.turn.agent}" is no longer configured, so send your message again.')
        return run_loop(run, persona, self._catalog)

    async def close(self) -> None:
        """Call it once every run has ended."""

"""Gives the runner a study's agents, and imports scikit-learn only if one of them runs here."""

from typing import TYPE_CHECKING

from scheduler.studyfile.schema import AgentSpec
from scheduler.studyfile.study import Study

if TYPE_CHECKING:
    from simulations.agents import StudyAgent


class StudyRoster:
    """A study's agents that run in this process. Their code is loaded once, when this is made."""

    def __init__(self, study: Study) -> None:
        self._listed: dict[str, StudyAgent] = {}
        if any(spec.in_process for spec in study.agents):
            from simulations.agents.study_agent import agents_of

            self._listed = agents_of(study)

    def agent(self, spec: AgentSpec) -> "StudyAgent":
        from simulations.agents import StudyAgent

        # One that the file does not list was added by the operator, and can only be built in.
        return self._listed.get(spec.name) or StudyAgent.of(str(spec.builtin))

    def version(self, spec: AgentSpec) -> str:
        return self.agent(spec).version

"""One study played by agents in separate processes, and the same study played in this one."""

import json
import subprocess
import sys

import labquota
from labquota._api.run import opening_of
from scheduler.results.result import result_of
from scheduler.state.study_state import StudyState
from simulations.sources.exact import ExactRun
from tests.scheduler.service import rig
from tests.scheduler.service.player import LocalPlayer
from tests.small_study import CAMPAIGN, SOUTH


def write(folder):
    settings = 'policy = "race"\nwaves = 2\nlockstep = true'
    return rig.live_study(
        folder, settings, agents=rig.outside(*rig.SKILLS), campaigns=CAMPAIGN + SOUTH
    )


def offline(path):
    """The JSON that the exact simulator gives when the same agents are in-process."""
    study = labquota.load_study(path)
    state = StudyState(opening_of(study))
    agents = {name: LocalPlayer(skill) for name, skill in rig.SKILLS.items()}
    result = result_of([state.started, *ExactRun(study.campaigns, agents).drive(state)])
    return json.loads(json.dumps(result.to_json()))


def online(*remotes):
    """Start a process for each agent and campaign, spread over the services, and await the end."""
    agents = []
    try:
        for agent, skill in rig.SKILLS.items():
            for campaign in ("north", "south"):
                remote = remotes[len(agents) % len(remotes)]
                links = [remote.trial(agent, campaign, wave).base for wave in (1, 2)]
                agents.append(subprocess.Popen([sys.executable, rig.PLAYER, str(skill), *links]))
        assert [agent.wait(rig.PATIENCE) for agent in agents] == [0] * 6
    finally:
        for agent in agents:
            agent.kill()
    result = remotes[0].result()
    return {key: value for key, value in result.items() if key not in ("ok", "code")}

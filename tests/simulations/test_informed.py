import numpy as np

from simulations.agents import StudyAgent
from simulations.sources.informed import Informed
from simulations.sources.runs import run_trial


def test_an_informed_agent_finds_more_in_its_first_round(hill):
    campaign, plain = hill(), StudyAgent.of("gp-greedy")

    def hits(agent):
        rngs = map(np.random.default_rng, range(8))
        return np.mean([run_trial(campaign, agent, [8], rng).hits for rng in rngs])

    assert hits(Informed(plain, [campaign])) > hits(plain) + 2

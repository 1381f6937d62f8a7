"""The report's account of rehearsals."""

from dataclasses import replace

import pytest

import labquota
from scheduler.reports.facts import study_facts
from scheduler.reports.page import render_report
from scheduler.reports.trust.rehearsals import rehearsal_findings
from tests import rehearsing
from tests.scheduler.reports.pages import AWKWARD, Page, awkward_study
from tests.small_study import write_study

SETTINGS = 'policy = "eager"\nwaves = 3\nstop_regret = 0.0\nrehearsals = 2\noptions = { each = 1 }'


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    text = awkward_study(scheduler=SETTINGS).replace("capacity = 9", "capacity = 12")
    with pytest.MonkeyPatch.context() as patch:
        rehearsing.install(patch.setitem)
        return labquota.run_study(write_study(tmp_path_factory.mktemp("rehearsed"), text))


def test_only_earlier_rehearsals_predict_a_trial(result):
    # The first twin ranks the agents 0, 1, 2 and the second, by a wider margin, 2, 1, 0.
    levels = {1: (0.9, 0.8, 0.7), 2: (0.1, 0.4, 0.7)}
    rehearsals = [
        each._replace(discovery=2, learning=levels[each.fit][each.agent])
        for each in result.rehearsals
    ]
    trials = [t._replace(discovery=(3, 2, 2)[t.agent], learning=None) for t in result.trials]
    found = rehearsal_findings(replace(result, rehearsals=rehearsals, trials=trials))
    assert (found["pairs_right"], found["pairs"]) == (2, 4)
    own = [(t["wave"], t["predicted"]) for t in found["trials"] if t["agent"] == AWKWARD["ada"]]
    assert own == [(2, 0.9), (3, 0.5)]


def test_rehearsals_have_their_own_section_and_stay_out_of_the_outcomes(result):
    html = render_report(study_facts(result))
    page = Page(html)
    for number, name in enumerate(result.plan.agents):
        passed = sum(each.result for each in result.rehearsals if each.agent == number)
        assert page.table("Rehearsals by campaign")[name] == [f"{passed:g} of 2 passed"]
        assert page.table("Observed outcomes")[name][0].endswith("of 3")
    assert AWKWARD["ada"] not in html and AWKWARD["north"] not in html

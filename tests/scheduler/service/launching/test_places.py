from datetime import UTC, datetime, timedelta

import psutil

import labquota
from scheduler.service.launching import agent_host
from scheduler.state import events as ev
from scheduler.state.campaign_state import TimeLimits
from scheduler.state.study_state import StudyState
from scheduler.state.transitions import apply
from scheduler.state.trials import TrialKey
from tests.scheduler.service import rig

GOOD, HANGS = (f'harness = "claude-code"\nmodel = "{model}"' for model in ("good", "hangs"))
ROOMY = rig.NO_LEARNING.replace("capacity = 9", "capacity = 12")


def process_of(remote, agent):
    supervisor = remote.service.supervisor
    name = supervisor.runs.name(TrialKey(agent, "north", 1))
    return agent_host.recorded_agent(supervisor.starter.launcher.folder(name))


def is_frozen(remote, agent):
    process = process_of(remote, agent)
    tree = [process, *process.children(recursive=True)] if process else []
    return {each.status() for each in tree} == {psutil.STATUS_STOPPED}


def test_three_agents_share_one_place_and_all_finish(study):
    path = study(campaigns=ROOMY, service="max_agents = 1", ada=GOOD, bob=GOOD, cy=GOOD)
    result = labquota.run_study(path)
    assert [trace.outcome for trace in result.trials] == [True] * 3
    assert [cost.cost for cost in result.trial_costs] == [1.25] * 3
    held = set()
    for event in result.events:
        if isinstance(event, ev.AgentHeld):
            (held.add if event.held else held.remove)(event.agent)
        elif isinstance(event, ev.OrdersClosed):
            assert len(held) >= 2
    assert labquota.audit(path.with_suffix(".db")).ok


def test_silent_agents_each_get_their_deadline_and_do_not_hold_up_the_round(study):
    scheduler, service = 'round_deadline = "1s"', "max_agents = 1"
    campaigns = ROOMY.replace("rounds = 2", "rounds = 1")
    path = study("", campaigns, scheduler, service, ada=HANGS + "\ntime_limit = '9s'", bob=HANGS)
    with labquota.serve(path) as service:
        rig.until(lambda: service.ended)
        result = service.overview.result()
        service.supervisor.runs.stop_all()
    at = {type(event): time for event, time in zip(result.events, result.times, strict=True)}
    assert at[ev.OrdersClosed] - at[ev.RoundOpened] > timedelta(seconds=1.5)


def test_the_wait_for_a_place_moves_only_that_trials_deadline(serve, study):
    remote = serve(study(ada="", bob=""))
    remote.reach("ordering")
    started, opened = rig.stored(remote.db)[:2]
    start, hour = datetime(2030, 1, 1, tzinfo=UTC), timedelta(hours=1)
    state = StudyState(started, time_limits={"north": TimeLimits(hour, hour)})
    apply(state, opened, start)
    ada, bob = state.trials.values()
    apply(state, ev.AgentHeld("north", "bob", 1, True), start)
    assert state.deadline("north", start + 5 * hour) == start + 6 * hour
    apply(state, ev.AgentHeld("north", "bob", 1, False), start + 5 * hour)
    deadlines = [state.deadline("north", start + 9 * hour, trial) for trial in (ada, bob, None)]
    assert deadlines == [start + hour, start + 6 * hour, start + 6 * hour]


def test_an_agent_that_would_poll_is_suspended_through_a_restart_until_its_results(
    serve, study, bench
):
    (bench / "hold").touch()
    harness = '[harnesses.codex]\nsuspend_after = "0.1s"\n'
    agent = 'harness = "codex"\nmodel = "good"'
    path = study(campaigns=rig.NO_LEARNING + rig.ON_BENCH + harness, ada=agent)
    with labquota.serve(path) as service:
        port, service.keeps_agents = int(service.keyring.url.rpartition(":")[2]), True
        remote = type("Remote", (), {"service": service})
        rig.until(lambda: is_frozen(remote, "ada"))
    with labquota.serve(path, port=port) as service:
        (bench / "hold").unlink()
        rig.until(lambda: service.ended)
    assert [event.run for event in rig.stored(path.with_suffix(".db"), ev.AgentExited)][:1] == [1]

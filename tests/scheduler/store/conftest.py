import pytest

from lab_adapters.lab import Reading, WellStatus
from priors.outcome.model import default_outcome_model
from priors.record.records import Record
from scheduler.engine.plan import CampaignShape, Plan, SchedulerSettings
from scheduler.state import events as ev


@pytest.fixture
def every_event():
    """One event of each kind, with awkward text and numbers."""
    plan = Plan(
        name="Zoë's \u7814\u7a76",
        seed=2**63,
        agents=("a'; DROP TABLE events; --", "b\x00"),
        campaigns=(
            CampaignShape("c", 2, 3, 4, 2.5, 0.1, "round"),
            CampaignShape("d", 1, 1, 1, 1.0),
        ),
        settings=SchedulerSettings(
            options={"a": True, "b": 1, "c": 1.0, "d": "1"}, share_measurements=False
        ),
        outcome_model=default_outcome_model(),
        records=(Record("a", "c", 1, 2, discovery=1 / 3, marks=(("gate", 1.0),)),),
        trials_on_file=((1, 2), (3, 4)),
    )
    readings = (
        Reading(WellStatus.MEASURED, {"y": 0.1 + 0.2, "z": 5e-324}),
        Reading(WellStatus.ABOVE_RANGE, {"y": float("inf")}),
        Reading(WellStatus.FAILED, note="dry"),
    )
    signed = {"who": "Zoë", "why": "a\x00b"}
    return [
        ev.StudyStarted(plan, 3, {"data": {"c": ["x", 1, None]}}),
        ev.RoundOpened("c", 1, 1, {"b": 3, "a": 0}, {"b": "leads", "a": "trails"}, ("c", "d")),
        ev.CampaignRested("d", {"a": "nothing to gain"}, ("d",)),
        ev.OrderPlaced("c", "b", ("007", "1e3", "")),
        ev.OrdersClosed("c"),
        ev.JobEnded("c", "key", readings, charged=False, message="line\nbreak"),
        ev.RoundReleased("c", {"a": ev.Progress(0, None), "b": ev.Progress(2, 0.8, 1.0, False)}),
        ev.OrderQueued("c", "b", ("008",)),
        ev.AgentForfeited("c", "b", "passed"),
        ev.DeliveryForfeited("c", "b", 1, "gone"),
        ev.JobSent("c", "key"),
        ev.JobSeen("c", "key", "unknown", "no answer"),
        ev.DeliverableReceived("c", "b", 1, "score-table", 12, "ab"),
        ev.OutcomePosted("c", "b", 1, True, 1.5),
        ev.TrialRegraded("c", "b", 1, ev.Progress(1, 0.5)),
        ev.WellsOrdered("c", "holdout", ("007",)),
        ev.PredictorRanked("c", "b", 1, ("007", "1e3"), "", True),
        ev.AgentHeld("c", "b", 1, True),
        ev.AgentExited("c", "b", 1, 2, None, "log.txt", "rate limit", 0.1 + 0.2, 1.0, 9, 4, None),
        ev.PeriodStarted(("robot",), True),
        ev.JobSplit("c", "key", 2),
        ev.TwinFitted("c", 12),
        ev.RehearsalsOrdered({"c": {"b": 2}}, ("c",)),
        ev.RehearsalBegun("c", "b", 7),
        ev.RehearsalStep("c", "b", 7, ev.JobEnded("c", "key", readings)),
        ev.RehearsalEnded("c", "b", 7, ev.Progress(1, 0.5), 1.5),
        ev.RoundDeclined("c", "key", **signed),
        ev.SetupCorrected("c", "007", readings[0], True, readings[1], **signed),
        ev.StudyPaused(**signed),
        ev.StudyResumed(**signed),
        ev.CapacityChanged("c", 9, **signed),
        ev.AgentAdded("e", "v2", "random", **signed),
        ev.AgentWithdrawn("e", **signed),
        ev.DeadlineExtended("c", 1.5, **signed),
        ev.QuotaOverridden("c", "b", 0, **signed),
        ev.RoundApproved("c", **signed),
        ev.ReadingCorrected("c", "key", 0, "007", readings[0], **signed),
        ev.OutcomeCorrected("c", "b", 1, None, **signed),
        ev.TrialVoided("c", "b", 1, **signed),
        ev.JobSettled("c", "key", readings, True, **signed),
        ev.ResultsUploaded("c", "key", "plate.csv", "hash", **signed),
        ev.SecretReissued("trial", "b", "c", 1, **signed),
        ev.StudyStopped(**signed),
        ev.StudyEnded("budget"),
    ]

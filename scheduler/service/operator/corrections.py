"""Checks a correction of a reading, and works out what it would change."""

import copy
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lab_adapters.inbox.settings import Format
from lab_adapters.lab import Reading, WellStatus
from labquota_base.errors import InputError
from scheduler.campaigns.campaign import Campaign
from scheduler.engine.evidence import Trace
from scheduler.runner.builtin_agents import Roster
from scheduler.runner.grades import Grader
from scheduler.runner.live import LiveStudy
from scheduler.runner.runner import relearning
from scheduler.runner.scoring import learned_in
from scheduler.service.errors import RefusedError, quoted
from scheduler.service.operator import actions as act
from scheduler.state import events as ev
from scheduler.state.outcomes import correct_reading, regraded
from scheduler.state.study_state import StudyState
from scheduler.state.trials import LabJob, TrialKey
from scheduler.state.wells import Wells
from scheduler.studyfile.study import Study

_ITS_OWN_VALUES = "A task brings its own seed and held-out values."

PREVIEW_SECONDS = 5.0  # After this, a preview starts no more predictors.


class Rescoring(NamedTuple):
    """A trial's scores before a correction, and after it unless that took too long to tell."""

    trial: TrialKey
    before: Trace
    after: Trace | None


def job_named(state: StudyState, key: str) -> LabJob:
    if key not in state.jobs:
        raise RefusedError(404, f"There is no job {quoted(key)}.")
    return state.jobs[key]


def well_of(state: StudyState, key: str, design: str, number: int | None) -> tuple[LabJob, int]:
    """A job and the place in it of a well that may be corrected. `number` counts from 1."""
    job = job_named(state, key)
    wells = [place for place, each in enumerate(job.designs) if each == design]
    if number is not None:
        wells = [place for place in wells if place + 1 == number]
    if not wells:
        raise RefusedError(404, f"{job.key} has no such well of {quoted(design)}.")
    if len(wells) > 1:
        places = ", ".join(str(place + 1) for place in wells)
        raise RefusedError(400, f"This design is in the wells {places}. Name one.")
    if not job.readings or state.is_measuring(job):
        raise RefusedError(409, "Correct a result once its round's results are out.")
    if not (job.readings[wells[0]].values or wells[0] in job.retracted):
        raise RefusedError(409, "This well has no reading.")
    return job, wells[0]


def well_correction(
    study: Study, state: StudyState, action: act.CorrectResult | act.RetractResult
) -> ev.ReadingCorrected:
    job, well = well_of(state, action.job, action.design, action.well)
    old, reading = job.readings[well], Reading(WellStatus.FAILED, note="retracted")
    campaign = next(each for each in study.campaigns if each.name == job.campaign)
    if job.purpose == "holdout" and campaign.task and campaign.recorded:
        raise RefusedError(409, _ITS_OWN_VALUES)
    if isinstance(action, act.CorrectResult):
        reading = _corrected(study, campaign, old, action.values)
    elif not old.values:
        raise RefusedError(409, "This well has no reading.")
    return ev.ReadingCorrected(
        job.campaign, job.key, well, action.design, reading, who=action.who, why=action.why
    )


def setup_reading(campaign: Campaign, state: StudyState, design: str) -> Reading:
    """A seed or held-out design's reading, as the study began with it or as last corrected."""
    for _, event in reversed(state.campaign(campaign.name).corrections):
        if event.design == design:
            return event.reading
    values = campaign.values[campaign.rows[design]].tolist()
    return Reading(WellStatus.MEASURED, dict(zip(campaign.readouts, values, strict=True)))


def is_held_out(campaign: Campaign, design: str) -> bool:
    """Whether a design that may be corrected with `correct-setup` is held out, or else a seed."""
    if campaign.task:
        raise RefusedError(409, _ITS_OWN_VALUES)
    if (row := campaign.rows.get(design, -1)) not in campaign.needed_at_start:
        problem = f"{campaign.name} did not begin with a reading of {quoted(design)}"
        raise RefusedError(404, f"{problem}. Correct it in its job.")
    return bool(np.isin(row, campaign.holdout))


def setup_correction(
    live: LiveStudy, state: StudyState, action: act.CorrectSetup
) -> ev.SetupCorrected:
    campaign = live.campaigns[action.campaign]
    held_out = is_held_out(campaign, action.design)
    old = setup_reading(campaign, state, action.design)
    reading = _corrected(live.study, campaign, old, action.values)
    signed = {"who": action.who, "why": action.why}
    return ev.SetupCorrected(campaign.name, action.design, reading, held_out, old, **signed)


def ranges_of(study: Study, campaign: str) -> Mapping[str, tuple[float, float]]:
    """The lowest and highest value that a campaign's lab can measure, by readout."""
    with suppress(InputError):  # Another package's adapter may mean something else by `ranges`.
        return Format().overridden(study.lab_specs[campaign].model_dump(include={"ranges"})).ranges
    return {}


def preview(
    live: LiveStudy,
    roster: Roster,
    action: act.CorrectResult | act.RetractResult | act.CorrectSetup,
) -> tuple[Reading, list[Rescoring]]:
    """The reading that a correction would give, and the trials that it would have scored again."""
    with live.reading() as state:
        if not isinstance(action, act.CorrectSetup):
            of_well = well_correction(live.study, state, action)
            return of_well.reading, _rescored(Grader(live), state, of_well)
        event = setup_correction(live, state, action)
        trials = state.judged_on_holdout(event.campaign) if event.held_out else []
        # A trial that missed its discovery gate fails whatever it learned, so it comes last.
        trials.sort(key=lambda trial: -(state.trace(trial.key).discovery or 0))
    changes, until = [], time.monotonic() + PREVIEW_SECONDS
    for trial in trials:
        with live.reading() as state:
            if state.is_void(trial.key):
                continue
            changes.append(Rescoring(trial.key, state.trace(trial.key), None))
            if time.monotonic() > until:
                continue
            seen = live.setup.as_seen(state, trial.key).corrected({event.design: event.reading})
            learn = relearning(live, roster.agent, state, trial, seen)
        learned = learn()
        with live.reading() as state:
            after = regraded(state, trial, Grader(live).scores(state, trial, trial.scored, learned))
        changes[-1] = changes[-1]._replace(after=after)
    return event.reading, changes


def _rescored(grader: Grader, state: StudyState, event: ev.ReadingCorrected) -> list[Rescoring]:
    """Try a correction on copies of its job and trials."""
    job = state.jobs[event.key]
    job, trials = copy.deepcopy((job, state.resting_on(job, event.well)))
    trying = copy.copy(state)
    trying.jobs, trying.trials = state.jobs | {job.key: job}, {each.key: each for each in trials}
    trying.campaigns = [replace(each, wells=Wells(False), round=None) for each in state.campaigns]
    correct_reading(trying, event, ev.NO_TIME)
    return [
        Rescoring(
            trial.key,
            state.trace(trial.key),
            regraded(
                state, trial, grader.scores(trying, trial, trial.scored, learned_in(trial.progress))
            ),
        )
        for trial in trials
        if trial.progress and not state.is_void(trial.key)
    ]


def _corrected(
    study: Study, campaign: Campaign, old: Reading, given: Mapping[str, float]
) -> Reading:
    values, ranges = {**old.values, **given}, ranges_of(study, campaign.name)
    if given.keys() - campaign.readouts or campaign.readouts - values.keys():
        raise RefusedError(400, f"The readouts are: {', '.join(campaign.readouts)}.")
    for name in given.keys() & ranges.keys():
        low, high = ranges[name]
        if not low <= given[name] <= high:
            problem = f"{name} cannot be {given[name]:g}: its lab measures from {low:g} to {high:g}"
            raise RefusedError(400, f"{problem}.")
    # A readout that was out of range, and is not corrected, is still only a bound.
    above, below = (
        tuple(name for name in campaign.readouts if name not in given and old.side(name) == side)
        for side in (1, -1)
    )
    status = WellStatus.BELOW_RANGE if below else WellStatus.MEASURED
    return Reading(
        WellStatus.ABOVE_RANGE if above else status, values, "corrected", above=above, below=below
    )

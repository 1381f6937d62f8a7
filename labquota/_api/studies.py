"""Loading a study, and allocating for a lab that runs its own rounds."""

from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np

from labquota_base.errors import InputError
from scheduler.campaigns.rules import Rules
from scheduler.history.advice import Advice, advise
from scheduler.studyfile import study as file
from scheduler.studyfile.study import Study
from simulations.study_roster import StudyRoster


def load_study(
    path: str | PathLike[str], *, policy: str | None = None, seed: int | None = None
) -> Study:
    """Read and check a study file, and calibrate its "auto" gates.

    Args:
        path: The file. The paths in it are relative to its folder.
        policy: Replaces the file's policy. The file's `options` go with the file's policy.
        seed: Replaces the file's seed, and so changes the splits too.

    Raises:
        InputError: The file has a mistake, or a file that it names has one.
    """
    study = file.load_study(path, policy=policy, seed=seed)
    _check_agents(study)
    return _with_gates(study)


def load_stored(
    path: str | PathLike[str], rules: Rules, policy: str | None = None, seed: int | None = None
) -> Study:
    """As `load_study`, for a study whose ledger was started under these rules."""
    return _with_gates(file.load_study(path, policy=policy, seed=seed, rules=rules, stored=True))


def under_rules(study: Study, rules: Rules | None) -> Study:
    """The study under a stored study's rules, or with None as a new study would have it."""
    if rules == study.rules or (rules is None and not study.stored):
        return study
    path, seed = study.path, study.seed
    again = load_study(path, seed=seed) if rules is None else load_stored(path, rules, seed=seed)
    return replace(study, campaigns=again.campaigns, warnings=again.warnings, stored=again.stored)


def load_for_simulation(study: Study | str | PathLike[str]) -> tuple[Study, list[str]]:
    """A study in which a twin fills every gap in the tables, and a label for each that it did."""
    study = study if isinstance(study, Study) else file.load_study(study)
    _check_agents(study)
    stand_ins = list(map(study.stand_in, range(len(study.campaigns))))
    campaigns = tuple(each.campaign for each in stand_ins)
    notes = (f"{each.name}: {note}" for each in campaigns for note in each.designs.notes)
    warnings = tuple(dict.fromkeys((*study.warnings, *notes)))
    study = replace(study, campaigns=campaigns, warnings=warnings)
    return _with_gates(study), [each.label for each in stand_ins if each.predicted]


def allocate(
    study: Study | str | PathLike[str],
    history: str | PathLike[str] | None = None,
    *,
    policy: str | None = None,
) -> Advice:
    """The next round's quotas, with reasons. Nothing is stored or measured.

    Args:
        study: A study or its file.
        history: A table with a row for each trial and round so far. Without it, it is round 1.
        policy: Replaces the study's policy.
    """
    if isinstance(study, Study):
        study = study.with_policy(policy)
    else:
        study = _with_gates(_with_or_without_readings(Path(study), policy))
    if any(each.wells_to_prepare for each in study.campaigns) and study.settings.budget:
        unpaid = "Seed or held-out designs lack values, and `budget` has not been charged for them."
        study = replace(study, warnings=(*study.warnings, unpaid))
    return advise(study, None if history is None else Path(history))


def _check_agents(study: Study) -> None:
    roster = StudyRoster(study)
    for number, spec in enumerate(study.agents):
        if spec.in_process:
            key = "python" if spec.python else "options" if spec.options else "builtin"
            with study.document.blaming("agents", number, key):
                roster.agent(spec).check(campaign.brief() for campaign in study.campaigns)


def _with_gates(study: Study) -> Study:
    if not any(campaign.uncalibrated for campaign in study.campaigns):
        return study
    from simulations.calibration import with_auto_gates

    campaigns = []
    for number, campaign in enumerate(study.campaigns):
        with study.document.blaming("campaigns", number):
            if campaign.uncalibrated and np.isnan(campaign.values[:, 0]).any():
                raise InputError(
                    'need = "auto" replays the table, and some of its designs have no value',
                    "Give each need as a number. After `labquota prepare`, `labquota calibrate` "
                    "suggests them from a twin.",
                )
            campaigns.append(with_auto_gates(campaign))
    return replace(study, campaigns=tuple(campaigns))


def _with_or_without_readings(path: Path, policy: str | None) -> Study:
    """A lab that measures for itself may list designs that have no readings yet.

    A history does not say which rules it began under, so they are the first unless the file names
    others. They give nothing away here, since no agent is shown a design.
    """
    load = partial(file.load_study, path, policy=policy, rules=Rules.TABLE_ORDER)
    try:
        return load()
    except InputError as error:
        try:
            return load(measures_itself=True)
        except InputError:
            raise error from None

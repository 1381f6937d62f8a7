"""Learning a study's priors from its record, and its outcome model from paired runs."""

import json
import os
from collections.abc import Callable
from pathlib import Path

from labquota_base.errors import InputError
from priors.fit.suggestions import OwnModel, Suggestion, fit_own_model, suggest_settings
from priors.outcome.pairs_table import read_pairs
from scheduler.engine.registry import unversioned
from scheduler.studyfile.study import Study

Hear = Callable[[str], object]


def fit_record(
    study: Study, draws: int, target_accept: float, warn: Hear, notice: Hear
) -> Suggestion | None:
    """The settings that a study's record suggests, if it has enough of one."""
    records = [record for record in study.records if record.trials and record.weight]
    if any(record.scored for record in records):
        warn("Recorded scores are left out of the fit. `race` learns their spreads by itself.")
        records = [record for record in records if not record.scored]
    if len({record.agent for record in records}) < 2:
        warn("The priors are not fitted: that needs a record of two or more agents.")
        return None
    if len({record.campaign for record in records}) < 2:
        warn("A record of one campaign cannot tell general skill from skill on that campaign.")
    notice("Compiling and sampling the hierarchical model; allow two minutes.")
    return suggest_settings(
        records,
        [campaign.name for campaign in study.campaigns],
        study.settings.waves,
        draws=draws,
        target_accept=target_accept,
        seed=study.seed,
    )


def fit_pairs_table(path: Path) -> OwnModel:
    """The outcome model of a lab's own paired runs."""
    try:
        return fit_own_model(read_pairs(path))
    except InputError as error:
        raise error.at(path) from None


def fit_builtin_agents(study: Study, pairs: int, warn: Hear) -> OwnModel | None:
    """The outcome model of paired runs that the built-in agents make on a study's campaigns."""
    from simulations.paired_runs import study_pairs  # Brings in scikit-learn.

    try:
        return fit_own_model(study_pairs(study, pairs))
    except InputError as error:
        warn(f"The outcome model is not fitted. {error}")
        return None


def lines_to_paste(
    study: Study, suggestion: Suggestion | None, own: OwnModel | None, out: Path
) -> list[str]:
    """The lines for a study's `[scheduler]` table. `out` is where its model was written."""
    lines = []
    if suggestion:
        lines += [
            f"prior_strength = {suggestion.prior_strength:g}",
            f"pooling = {suggestion.pooling:g}",
        ]
        racing = unversioned(study.settings.policy) == "race"
        options = {**(study.settings.options if racing else {}), **suggestion.options}
        pairs = ", ".join(f"{key} = {json.dumps(value)}" for key, value in options.items())
        # Another policy would refuse these options.
        lines.append(f"{'' if racing else '# for race: '}options = {{ {pairs} }}")
    if own and own.advantage.value > 0:
        try:
            path = Path(os.path.relpath(out, study.path.parent))
        except ValueError:  # It is on another drive.
            path = out.resolve()
        lines.append(f"outcome_model = {json.dumps(path.as_posix(), ensure_ascii=False)}")
    return lines


def writable(path: Path) -> Path:
    """Where a model may go. It is checked before the work, which takes minutes."""
    if path.is_dir() or not path.parent.is_dir():
        raise InputError(
            "the model cannot be written here", "Name a file in a folder that exists.", path
        )
    return path

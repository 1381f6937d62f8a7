"""`labquota fit`: learn priors from a record, and the outcome model from paired runs."""

from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

import click

from labquota.cli.options import PATH
from labquota.cli.output import notice, respond, table, warn
from labquota.cli.parsing import command
from labquota_base.errors import InputError

if TYPE_CHECKING:
    from priors.fit.suggestions import OwnModel, Suggestion
    from priors.outcome.evaluation import Evaluation


@command(
    example="fit study.toml",
    exactly_one=("file", "default_outcome_model"),
    at_most_one=("pairs", "paired_runs"),
)
@click.argument("file", type=PATH, required=False, metavar="[STUDY]", help="The study file.")
@click.option(
    "--default-outcome-model",
    type=PATH,
    help="Instead, rebuild the outcome model that ships with labquota, and write it here.",
)
@click.option("--pairs", type=PATH, metavar="FILE", help="A table of your own paired runs.")
@click.option("--paired-runs", default=600, help="About how many pairs built-in agents make, or 0.")
@click.option(
    "--out",
    type=PATH,
    help="Where to write the outcome model. Default: outcome-model.json beside the study.",
)
@click.option("--draws", default=2000, metavar="N", help="The draws of each of the four chains.")
@click.option(
    "--target-accept", default=0.9, help="The acceptance rate. Raise it if draws diverge."
)
def fit(
    file: Path,
    default_outcome_model: Path | None,
    pairs: Path | None,
    paired_runs: int,
    out: Path | None,
    draws: int,
    target_accept: float,
) -> None:
    """Learn priors from a record, and the outcome model from paired runs."""
    if default_outcome_model:
        _rebuild_default(default_outcome_model)
        return
    from labquota._api import fit as fitting
    from priors.outcome.model import write_outcome_model
    from scheduler.studyfile.study import load_study

    if draws < 10 or paired_runs < 0 or not 0.5 <= target_accept < 1:
        limits = "--draws is 10 or more, --paired-runs 0 or more, --target-accept from 0.5"
        raise InputError("a flag is out of range", f"{limits} to below 1.")
    study = load_study(file, measures_itself=bool(pairs) or not paired_runs)
    warn(*study.warnings)
    out = fitting.writable(out or study.path.with_name("outcome-model.json"))
    own = fitting.fit_pairs_table(pairs) if pairs else None
    suggestion = fitting.fit_record(study, draws, target_accept, warn, notice)
    if paired_runs and not pairs:
        own = fitting.fit_builtin_agents(study, paired_runs, warn)
    if suggestion is None and own is None:
        remedy = "Add [priors] results for two or more agents, or give paired runs with --pairs."
        raise InputError("there is nothing to fit", remedy, study.path)
    if own:
        write_outcome_model(own.model, out, asdict(own.evaluation))

    lines = fitting.lines_to_paste(study, suggestion, own, out)
    model, priors = own and {"file": str(out), **asdict(own)}, suggestion and asdict(suggestion)
    respond(
        {"priors": priors, "outcome_model": model, "toml": "\n".join(lines)},
        _describe_suggestion(suggestion) if suggestion else (),
        _describe_own_model(own, out) if own else (),
        ["Put these in the study's [scheduler] table:\n", *lines] if lines else (),
    )


def _describe_suggestion(suggestion: "Suggestion") -> Iterator[str]:
    checks = suggestion.diagnostics
    yield f"Fitted {suggestion.trials:,} trials, {suggestion.scored_trials:,} with gate scores."
    yield (
        f"R-hat at most {checks.r_hat:.3f}, effective sample size at least "
        f"{checks.effective_sample_size:,.0f}, {checks.divergences} divergences.\n"
    )
    rows = [
        (name, f"{value.median:.2f}", f"{value.low:.2f} to {value.high:.2f}")
        for name, value in suggestion.spreads.items()
    ]
    yield table(("", "median", "90% interval"), rows)
    yield ""


def _describe_own_model(own: "OwnModel", out: Path) -> Iterator[str]:
    yield from _describe_evaluation("unseen instances", own.evaluation)
    finding = "These pairs do not show which of the two is better"
    if own.advantage.low > 0:
        finding = "Yours is better"
    elif own.advantage.high < 0:
        finding = "The default is better, so keep it"
    yield f"The default model's Brier score less yours is {own.advantage}. {finding}."
    yield f"Wrote {out}.\n"


def _describe_evaluation(title: str, evaluation: "Evaluation") -> Iterator[str]:
    yield f"The outcome model on {title}: {evaluation.pairs:,} pairs, with 95% intervals."
    groups = (evaluation.overall, *evaluation.by_strength, *evaluation.by_budget)
    yield table(
        ("histories", "count", "predicted", "observed", "Brier", "base rate's Brier"),
        [
            (g.name, g.histories, f"{g.predicted:.3f}", g.observed, g.brier, f"{g.base_brier:.3f}")
            for g in (*groups, *evaluation.calibration)
        ],
    )
    yield ""


def _rebuild_default(path: Path) -> None:
    from labquota._api.fit import writable
    from priors.outcome.model import write_outcome_model
    from simulations.default_outcome_model import train_default_model

    writable(path)
    model, evaluations = train_default_model()
    figures = {title: asdict(evaluation) for title, evaluation in evaluations.items()}
    write_outcome_model(model, path, figures)
    document = {"file": str(path), "model": asdict(model), "evaluation": figures}
    respond(
        document, *(_describe_evaluation(*each) for each in evaluations.items()), f"Wrote {path}."
    )

"""`labquota fit`: learn priors from a record, and the outcome model from paired runs."""

import argparse
import sys
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from labquota.cli.output import print_json, print_table, warn
from labquota_base.errors import InputError

if TYPE_CHECKING:
    from priors.fit.suggestions import OwnModel, Suggestion
    from priors.outcome.evaluation import Evaluation

EXAMPLE = "labquota fit study.toml"


def configure(parser: argparse.ArgumentParser) -> None:
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("study", nargs="?", type=Path, metavar="STUDY", help="the study; not changed")
    what.add_argument(
        "--default-outcome-model",
        type=Path,
        metavar="FILE",
        help="rebuild the outcome model that ships with labquota",
    )
    pairs = parser.add_mutually_exclusive_group()
    pairs.add_argument("--pairs", type=Path, metavar="FILE", help="a table of your own paired runs")
    pairs.add_argument(
        "--paired-runs",
        type=int,
        default=600,
        metavar="N",
        help="about how many pairs to make with the built-in agents; 0 for none (default: 600)",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FILE",
        help="where to write the outcome model (default: outcome-model.json beside the study)",
    )
    parser.add_argument(
        "--draws", type=int, default=2000, metavar="N", help="of each of 4 chains (default: 2000)"
    )
    parser.add_argument(
        "--target-accept",
        type=float,
        default=0.9,
        metavar="P",
        help="raise it if draws diverge (default: 0.9)",
    )


def run(args: argparse.Namespace) -> int:
    if args.default_outcome_model:
        return _rebuild_default(args.default_outcome_model, args.json)

    from labquota._api import fit as fitting
    from priors.outcome.model import write_outcome_model
    from scheduler.studyfile.study import load_study

    if args.draws < 10 or args.paired_runs < 0 or not 0.5 <= args.target_accept < 1:
        remedy = (
            "--draws is 10 or more, --paired-runs 0 or more, --target-accept from 0.5 to below 1."
        )
        raise InputError("a flag is out of range", remedy)
    study = load_study(args.study, measures_itself=bool(args.pairs) or not args.paired_runs)
    for warning in study.warnings:
        warn(warning)
    out = fitting.writable(args.out or study.path.with_name("outcome-model.json"))
    own = fitting.fit_pairs_table(args.pairs) if args.pairs else None
    suggestion = fitting.fit_record(
        study, args.draws, args.target_accept, warn, lambda text: print(text, file=sys.stderr)
    )
    if args.paired_runs and not args.pairs:
        own = fitting.fit_builtin_agents(study, args.paired_runs, warn)
    if suggestion is None and own is None:
        remedy = "Add [priors] results for two or more agents, or give paired runs with --pairs."
        raise InputError("there is nothing to fit", remedy, study.path)
    if own:
        write_outcome_model(own.model, out, asdict(own.evaluation))

    lines = fitting.lines_to_paste(study, suggestion, own, out)
    if args.json:
        model = own and {"file": str(out), **asdict(own)}
        priors = suggestion and asdict(suggestion)
        print_json({"priors": priors, "outcome_model": model, "toml": "\n".join(lines)})
        return 0
    if suggestion:
        _print_suggestion(suggestion)
    if own:
        _print_own_model(own, out)
    if lines:
        print("Put these in the study's [scheduler] table:\n", *lines, sep="\n")
    return 0


def _print_suggestion(suggestion: "Suggestion") -> None:
    checks = suggestion.diagnostics
    print(f"Fitted {suggestion.trials:,} trials, {suggestion.scored_trials:,} with gate scores.")
    print(
        f"R-hat at most {checks.r_hat:.3f}, effective sample size at least "
        f"{checks.effective_sample_size:,.0f}, {checks.divergences} divergences.\n"
    )
    rows = [
        (name, f"{value.median:.2f}", f"{value.low:.2f} to {value.high:.2f}")
        for name, value in suggestion.spreads.items()
    ]
    print_table(("", "median", "90% interval"), rows)
    print()


def _print_own_model(own: "OwnModel", out: Path) -> None:
    _print_evaluation("unseen instances", own.evaluation)
    finding = "These pairs do not show which of the two is better"
    if own.advantage.low > 0:
        finding = "Yours is better"
    elif own.advantage.high < 0:
        finding = "The default is better, so keep it"
    print(f"The default model's Brier score less yours is {own.advantage}. {finding}.")
    print(f"Wrote {out}.\n")


def _print_evaluation(title: str, evaluation: "Evaluation") -> None:
    print(f"The outcome model on {title}: {evaluation.pairs:,} pairs, with 95% intervals.")
    groups = (evaluation.overall, *evaluation.by_strength, *evaluation.by_budget)
    print_table(
        ("histories", "count", "predicted", "observed", "Brier", "base rate's Brier"),
        [
            (g.name, g.histories, f"{g.predicted:.3f}", g.observed, g.brier, f"{g.base_brier:.3f}")
            for g in (*groups, *evaluation.calibration)
        ],
    )
    print()


def _rebuild_default(path: Path, as_json: bool) -> int:
    from labquota._api.fit import writable
    from priors.outcome.model import write_outcome_model
    from simulations.default_outcome_model import train_default_model

    writable(path)
    model, evaluations = train_default_model()
    figures = {title: asdict(evaluation) for title, evaluation in evaluations.items()}
    write_outcome_model(model, path, figures)
    if as_json:
        print_json({"file": str(path), "model": asdict(model), "evaluation": figures})
        return 0
    for title, evaluation in evaluations.items():
        _print_evaluation(title, evaluation)
    print(f"Wrote {path}.")
    return 0

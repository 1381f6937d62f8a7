"""Prints verdicts and finished studies."""

from textwrap import fill

from labquota.cli.output import print_table
from scheduler.engine.verdict import Verdict
from scheduler.results.result import ENDINGS, StudyResult


def print_paragraph(text: str) -> None:
    """Print sentences after an empty line, wrapped so that no name is split."""
    print(f"\n{fill(text, 96, break_on_hyphens=False, break_long_words=False)}")


def print_verdict(verdict: Verdict) -> None:
    """Print the agents from best to worst, then the recommendation."""
    print()
    print_table(
        ("agent", "estimate", "90% interval", "Beta estimate", "P(best)", "resolved"),
        (
            (
                agent.name,
                f"{agent.estimate:.2f}",
                f"{agent.interval[0]:.2f} to {agent.interval[1]:.2f}",
                f"{agent.beta_estimate:.2f}",
                f"{agent.p_best:.0%}",
                f"{agent.resolved} of {agent.outcomes}",
            )
            for agent in sorted(verdict.agents, key=lambda agent: -agent.estimate)
        ),
    )
    print_paragraph(verdict.sentence)


def print_result(result: StudyResult) -> None:
    """Print each round's quotas, the verdict and the cost."""
    plan = result.plan
    print(f"Quotas of {plan.name!r} under the policy {plan.settings.policy!r}:\n")
    print_table(
        ("campaign", "wave", "round", *plan.agents),
        (
            (campaign, summary.wave, summary.round, *(quotas[agent] for agent in plan.agents))
            for summary in result.rounds
            for campaign, quotas in summary.quotas.items()
        ),
    )
    print_verdict(result.verdict)
    print_paragraph(
        f"Agents ordered {result.ordered:,} designs, which took {result.measured:,} physical "
        f"measurements. {ENDINGS[result.ending].replace('It', 'The study', 1)}"
    )
    for note in result.notes:
        print(f"Note: {note}")

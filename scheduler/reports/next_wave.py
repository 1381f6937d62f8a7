"""Whether more measurements would be worth their cost."""

from scheduler.reports.replay import Document
from scheduler.results.result import StudyResult

_NEXT_STEPS = {
    "waves": "A study with more waves would narrow that gap.",
    "budget": "A larger budget would narrow that gap.",
    "nothing_to_gain": "The policy found no single trial worth its cost, so it would take many.",
    "stopped": "A further study would narrow that gap.",
    "confident": "A further study would narrow that gap.",
}


def go_on(result: StudyResult) -> Document:
    """Whether to go on, and why. No evidence can gain more than the expected regret."""
    verdict, limit = result.verdict, result.plan.tolerance
    gain = f"{100 * verdict.expected_regret:.1f} resolved trials in 100"
    bar = f"the {100 * limit:.3g} that would justify them"
    if scale := verdict.scale:
        gain = scale.gap(verdict.expected_regret)
        bar = f"the {scale.gap(limit)} that would justify them"
    if len(result.plan.agents) - len(result.plan.withdrawn) == 1:
        worth_it, sentence = False, "With one agent, no measurement can change the choice."
    elif not result.trials:
        worth_it, sentence = True, "Measuring is worth it: a record alone never settles a study."
    elif verdict.status == "none":
        worth_it, sentence = True, "Measuring is worth it once the other agents take part."
    elif verdict.status == "nobody_passed":
        worth_it, sentence = False, "Check the gates before you measure more."
    elif verdict.expected_regret < limit:
        worth_it = False
        sentence = (
            "More measurements are unlikely to be worth it: even knowing the right answer for "
            f"certain is expected to gain only {gain}, less than {bar}."
        )
    else:
        worth_it = True
        sentence = (
            "More measurements may be worth it: knowing the right answer for certain is expected "
            f"to gain {gain}, more than {bar}. {_NEXT_STEPS.get(result.ending or '', '')}"
        )
    return {"worth_it": worth_it, "limit": limit, "sentence": sentence.strip()}

"""How each launched agent of a study is run, with its harness looked up and its keys checked."""

from dataclasses import dataclass

from labquota_base.errors import InputError, suggest
from scheduler.studyfile.document import Document
from scheduler.studyfile.harnesses import HarnessSpec, harness_named
from scheduler.studyfile.schema import DOLLARS, AgentSpec, StudySpec


@dataclass(frozen=True)
class Launch:
    """An agent that labquota starts.

    Attributes:
        harness: For an agent with a `command`, one that has only that command.
        dollar: What one US dollar costs in the study's currency, if that is known.
    """

    agent: AgentSpec
    harness: HarnessSpec
    dollar: float | None

    @property
    def command(self) -> tuple[str, ...]:
        """Its program and arguments, with their placeholders."""
        agent, harness = self.agent, self.harness
        return (
            *harness.command,
            *(harness.model_arguments if agent.model else ()),
            *(harness.limit_arguments if agent.cost_limit and self.dollar else ()),
            *agent.arguments,
            *harness.prompt_arguments,
        )

    @property
    def has_cost(self) -> bool:
        """Whether the cost of its runs can be told in the study's currency."""
        by_tokens = self.agent.token_prices and self.harness.output_tokens
        return bool(by_tokens or (self.harness.dollars and self.dollar))


def launches_of(study: StudySpec, document: Document) -> dict[str, Launch]:
    """Each agent that has a command or a harness, by name."""
    for name in study.harnesses:
        with document.blaming("harnesses", name):
            harness_named(name, study.harnesses)
    dollar = study.dollar or (1.0 if study.currency == DOLLARS else None)
    launches = {}
    for number, agent in enumerate(study.agents):
        harness = HarnessSpec(command=agent.command or ())
        if agent.harness:
            with document.blaming("agents", number, "harness"):
                harness = harness_named(agent.harness, study.harnesses)
        if agent.is_launched:
            launches[agent.name] = launch = Launch(agent, harness, dollar)
            with document.blaming("agents", number):
                _check(launch)
    return launches


def _check(launch: Launch) -> None:
    agent, harness = launch.agent, launch.harness
    for option in agent.options.keys() - harness.options.keys():
        remedy = suggest(option, harness.options) if harness.options else "Use `arguments`."
        raise InputError(f"the harness {agent.harness!r} has no option {option!r}", remedy)
    if agent.harness and not agent.model and harness.uses("model"):
        raise InputError(f"the harness {agent.harness!r} needs a model", "Add `model`.")
    if agent.cost_limit and harness.containers and not harness.limit_arguments:
        remedy = "Remove the key, and give the agent in the container a limit through `arguments`."
        raise InputError("a container's cost is known too late for `cost_limit`", remedy)
    if agent.cost_limit and not launch.has_cost:
        key = "`dollar` at the top of the file" if harness.dollars else "`token_prices`"
        problem = "`cost_limit` cannot be kept, because this agent's cost is not known"
        raise InputError(problem, f"Add {key}, or remove the limit.")

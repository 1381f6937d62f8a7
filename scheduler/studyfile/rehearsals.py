"""What a user should know when a study allows rehearsals that will not happen."""

from collections.abc import Iterator

from scheduler.engine.registry import make_policy
from scheduler.studyfile.schema import StudySpec


def rehearsal_warnings(spec: StudySpec) -> Iterator[str]:
    settings, remembering = spec.scheduler, [each.name for each in spec.agents if each.remembers]
    if settings.rehearsals and not make_policy(settings.policy, settings.options).rehearses:
        yield f"The policy {settings.policy!r} orders no rehearsals, so `rehearsals` does nothing."
    elif settings.rehearsals and remembering:
        yield (
            f"{', '.join(remembering)} will not rehearse. An agent that connects by its link does "
            "so only with keeps_memory = false."
        )

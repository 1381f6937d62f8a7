"""Renders reports as self-contained HTML files, each from the JSON of its command."""

import re
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from priors.summaries.benchmarks import figure_title
from scheduler.engine.scale import Scale
from scheduler.reports import figures, formats, quotas
from scheduler.reports.agent_styles import marks_in_order, marks_of
from scheduler.reports.replay import Document
from scheduler.reports.scores import figures as score_figures
from scheduler.reports.trust.rehearsals import predictions_chart


def render_report(facts: Document) -> str:
    """The report of a running or finished study, from `study_facts`."""
    return environment().get_template("report.html").render(study_context(facts))


def render_priors(facts: Document) -> str:
    """The report on recorded results, from the JSON of `labquota priors`."""
    marks = marks_of(sorted(agent["name"] for agent in facts["agents"]))
    return environment().get_template("priors.html").render(facts=facts, marks=marks)


def render_simulation(facts: Document, unit: str) -> str:
    """The report on the JSON of `labquota simulate`. `unit` names what its costs count."""
    marks = marks_in_order(policy["name"] for policy in facts["policies"])
    return environment().get_template("simulation.html").render(facts=facts, marks=marks, unit=unit)


def study_context(facts: Document) -> dict[str, Any]:
    """What the templates of a study's sections need."""
    ranked = sorted(facts["agents"], key=lambda a: (a["withdrawn"], not a["rank"], a["rank"]))
    known = [agent["name"] for agent in ranked if agent["basis"] in ("live", "record")]
    return {
        "facts": facts,
        "scale": _scale_of(facts["scale"]) if facts["scale"] else None,
        "ranked": ranked,
        "coloured": known[: figures.MOST_COLOURED],
        "marks": marks_of(agent["name"] for agent in facts["agents"]),
        "rounds": {c["name"]: quotas.rounds_of(facts, c["name"]) for c in facts["campaigns"]},
    }


def _scale_of(stored: Document | None) -> Scale:
    return Scale(**stored or {})


def _labelled(rows: Markup, columns: Sequence[object]) -> Markup:
    """Give each cell its column's title, to show where a row is too wide and becomes a card."""
    titles, place = [escape(title).striptags() for title in columns], 0

    def label(tag: re.Match[str]) -> str:
        nonlocal place
        place = -1 if tag[1] == "tr" else place + 1
        return f'<td data-label="{escape(titles[place])}"' if tag[1] == "td" else tag[0]

    return Markup(re.sub(r"<(t[rhd])\b", label, rows))


@cache
def environment(*packages: str) -> Environment:
    """The Jinja environment for the reports' templates and those of `packages`."""
    templates = Environment(
        loader=ChoiceLoader([PackageLoader(name) for name in (*packages, "scheduler.reports")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    filters = "percent", "chance", "amount", "counted", "duration", "listed", "words", "capitalised"
    templates.filters |= {name: getattr(formats, name) for name in filters}
    templates.filters |= {"labelled": _labelled, "figure_title": figure_title}
    templates.globals |= {
        "figures": figures,
        "score_figures": score_figures,
        "predictions_chart": predictions_chart,
        "scale": None,
        "scale_of": _scale_of,
        "version": version("labquota"),
        "ever_funded": quotas.ever_funded,
        "pages_of": quotas.pages_of,
        "spans_of": quotas.spans_of,
    }
    return templates

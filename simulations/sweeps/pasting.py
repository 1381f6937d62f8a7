"""Writes settings as the lines that a study file needs for them."""

import json
from collections.abc import Iterator, Mapping

from scheduler.engine.plan import Plan


def lines_to_paste(before: Plan, after: Plan, always: tuple[str, ...] = ()) -> str:
    """The lines that turn one plan into another, and the `[scheduler]` keys in `always`."""
    old, new = (
        plan.settings.model_dump() | {"stop_regret": plan.stop_regret} for plan in (before, after)
    )
    keys = [key for key in new if new[key] is not None and (new[key] != old[key] or key in always)]
    lines = ["[scheduler]", *(f"{key} = {_value(new[key])}" for key in keys)] if keys else []
    return "\n".join([*lines, *dict.fromkeys(_capacities(before, after))])


def _capacities(before: Plan, after: Plan) -> Iterator[str]:
    for old, new in zip(before.campaigns, after.campaigns, strict=True):
        if new.lab and new.lab != old.lab:
            yield f"# In the lab {_value(new.lab.name)}:\ncapacity = {new.lab.capacity}"
        if new.capacity != old.capacity:
            yield f"# In the campaign {_value(new.name)}:\ncapacity = {new.capacity}"


def _value(value: object) -> str:
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{key} = {_value(each)}' for key, each in value.items())}}}"
    if isinstance(value, float):
        return f"{value:.12g}"
    return json.dumps(value, ensure_ascii=False)

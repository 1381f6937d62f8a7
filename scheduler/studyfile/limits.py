"""The largest sizes that a new study may have. They catch slips, and are far above real needs."""

from collections.abc import Mapping

from scheduler.studyfile.document import Document, Keys

# The limit of a whole number, by its key, and of an array of tables, by its name.
MOST = {
    "agents": 2_000,
    "campaigns": 1_000,
    "waves": 1_000,
    "rounds": 10_000,
    "retries": 1_000,
    "replicates": 1_000,
    "batch": 1_000_000,
    "capacity": 10_000_000,
    **dict.fromkeys(("max_jobs", "top", "cap", "k", "zero_at", "one_at", "distance"), 10_000_000),
}
_SIZED_TABLES = ("scheduler", "discovery", "families", "learning", "lab")


def check_sizes(document: Document) -> None:
    """Raise an InputError at the first size above its limit. The file must fit the schema."""
    tables = document.tables
    for key in ("agents", "campaigns"):
        if (count := len(tables.get(key, ()))) > MOST[key]:
            problem = f"the study has {count:,} {key}, and the limit is {MOST[key]:,}"
            raise document.mistake(problem, "Split it into several studies.", key)
    _check_table(document, tables)
    for number, campaign in enumerate(tables["campaigns"]):
        _check_table(document, campaign, ("campaigns", number))
    for name, lab in tables.get("labs", {}).items():
        _check_table(document, lab, ("labs", name))


def _check_table(document: Document, table: Mapping[str, object], place: Keys = ()) -> None:
    for key, value in table.items():
        if key in _SIZED_TABLES and isinstance(value, dict):
            _check_table(document, value, (*place, key))
        elif key in MOST and isinstance(value, int) and value > MOST[key]:
            problem = f"{key} is {value:,}, and the limit is {MOST[key]:,}"
            raise document.mistake(problem, "Lower it.", *place, key)

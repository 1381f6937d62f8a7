"""The versions of the rules by which a table becomes designs and a trial is judged.

A study keeps the version that it started under. What was stored without one is under version 1.
"""

from enum import IntEnum

from labquota_base.errors import InputError


class Rules(IntEnum):
    """Each version includes the changes of those before it."""

    # Each row is a design. Order, default ids and ties follow the table.
    TABLE_ORDER = 1
    # Rows with the same factors are one design. Order, default ids and ties say nothing of the
    # table's order. Families are counted by substitutions. A trial's link says whose it is.
    # After a failed plate, a trial gets no more readings than it first ordered.
    # Predictors run as Autonomous Science Bench runs them, and get a folder's `input_field`.
    SHUFFLED = 2


LATEST_RULES = max(Rules)


def known_rules(version: int) -> Rules:
    """The rules of a stored version number."""
    if version > LATEST_RULES:
        problem = f"this study was stored with rules = {version}, from a newer labquota"
        raise InputError(problem, "Upgrade labquota.")
    return Rules(version)

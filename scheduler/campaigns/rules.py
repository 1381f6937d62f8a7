"""The versions of the rules by which a table becomes designs and a trial is judged.

A study keeps the version that it started under. What was stored without one is under version 1.
"""

from enum import IntEnum


class Rules(IntEnum):
    """Each version includes the changes of those before it."""

    # Each row is a design. Order, default ids and ties follow the table.
    TABLE_ORDER = 1
    # Rows with the same factors are one design. Order, default ids and ties say nothing of the
    # table's order. Families are counted by substitutions.
    SHUFFLED = 2


LATEST_RULES = max(Rules)

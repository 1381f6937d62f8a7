"""A campaign's `deliverable` table."""

from typing import Annotated

from pydantic import Field

from scheduler.campaigns.settings import Count, Name, Positive, Settings

MAX_BYTES = 4 * 2**20


class DeliverableSpec(Settings):
    """What a predictor is given, and its limits. A campaign folder supplies the first two."""

    input_field: Name | None = None
    """The factor or id column whose text `predict` is given. By default it is the `sequence`
    column or the only factor, or else an added column that holds the factors as JSON."""
    max_bytes: Annotated[Count, Field(le=MAX_BYTES)] = MAX_BYTES
    """The size of the largest predictor."""
    seconds: Positive = 540.0
    """A predictor's time for all held-out designs, if eight were predicted at once."""

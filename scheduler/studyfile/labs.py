"""Finds each campaign's lab in a study file, and checks its capacity."""

from collections.abc import Iterator, Mapping, Sequence

from labquota_base.errors import suggest
from scheduler.campaigns.campaign import Campaign
from scheduler.campaigns.spec import CampaignSpec
from scheduler.engine.plan import LabLimit
from scheduler.studyfile.document import Document, Keys
from scheduler.studyfile.durations import seconds_of
from scheduler.studyfile.schema import DEFAULT_PERIOD, REPLAY, LabSpec, StudySpec
from scheduler.studyfile.validation_errors import validated

LONGEST_PERIOD = "520w"


def lab_keys(number: int, campaign: CampaignSpec) -> Keys:
    """Where a campaign's lab is set up."""
    return ("labs", campaign.lab) if isinstance(campaign.lab, str) else ("campaigns", number, "lab")


def lab_of(spec: StudySpec, number: int, document: Document) -> LabSpec:
    """The checked settings of a campaign's lab."""
    campaign = spec.campaigns[number]
    if "lab" not in campaign.model_fields_set:
        return LabSpec()
    if isinstance(campaign.lab, str) and campaign.lab not in spec.labs:
        add = f'Add a [labs.{campaign.lab}] table, or write lab = {{ kind = "{REPLAY}" }}.'
        remedy = suggest(campaign.lab, spec.labs) if spec.labs else add
        problem = f"there is no lab named {campaign.lab!r}"
        raise document.mistake(problem, remedy, "campaigns", number, "lab")
    keys = lab_keys(number, campaign)
    lab = validated(LabSpec, document, *keys)
    _check_limit(lab, document, keys)
    return lab


def limit_of(campaign: CampaignSpec, lab: LabSpec) -> LabLimit | None:
    """The limit of a campaign's lab, if that has a capacity."""
    if lab.capacity is None:
        return None
    name = campaign.lab if isinstance(campaign.lab, str) else f"{campaign.name}'s lab"
    return LabLimit(name, lab.capacity, seconds_of(lab.period or DEFAULT_PERIOD))


def lab_warnings(campaigns: Sequence[Campaign], labs: Mapping[str, LabSpec]) -> Iterator[str]:
    """What is allowed about the labs' capacities, but may not be meant."""
    most: dict[LabLimit, int] = {}
    for campaign in campaigns:
        spec, wells = labs[campaign.name], campaign.batch * campaign.replicates
        if limit := campaign.lab:
            written = campaign.spec.capacity or limit.capacity
            most[limit] = most.get(limit, 0) + written * campaign.replicates
            if wells > limit.capacity:
                yield (
                    f"{campaign.name}: One batch takes {wells:,} wells, and {limit.name} has "
                    f"{limit.capacity:,} in a period. Each round will take several periods."
                )
        elif "capacity" in spec.adapter_settings:
            yield (
                f"{campaign.name}: The lab's `capacity` goes to its adapter, and labquota does not "
                'keep to it. For that, give a whole number of wells and a `period` such as "1d".'
            )
    for limit, wells in most.items():
        if wells < limit.capacity:
            yield (
                f"One round of each campaign fills at most {wells:,} of the {limit.capacity:,} "
                f"wells of {limit.name}. Remove the campaigns' own `capacity` to use them all."
            )


def _check_limit(lab: LabSpec, document: Document, keys: Keys) -> None:
    if lab.period is not None:
        with document.blaming(*keys, "period"):
            seconds = seconds_of(lab.period)
        if seconds > seconds_of(LONGEST_PERIOD):
            problem = f"the period is {lab.period}, and the limit is {LONGEST_PERIOD}"
            raise document.mistake(problem, "Shorten it.", *keys, "period")
        if lab.capacity is None:
            remedy = "Add the number of wells in each period, such as capacity = 96."
            raise document.mistake("the lab has a period but no capacity", remedy, *keys, "period")
    if lab.capacity is not None and lab.capacity < lab.replicates:
        problem = f"the capacity is {lab.capacity}, but one design takes {lab.replicates} wells"
        remedy = "Give the capacity in physical wells, or lower `replicates`."
        raise document.mistake(problem, remedy, *keys, "capacity")

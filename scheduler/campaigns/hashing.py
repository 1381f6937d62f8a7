"""The hash by which stored runs and studies tell that a campaign is still the same."""

import hashlib
import json
from typing import Any

from scheduler.campaigns.designs.splits import Split
from scheduler.campaigns.judging.gate_specs import HitsSpec
from scheduler.campaigns.judging.objective import Merit
from scheduler.campaigns.judging.scores import Score
from scheduler.campaigns.spec import CampaignSpec


def hash_of(spec: CampaignSpec, score: Score | None, table: str, split: Split) -> str:
    """A hash of a campaign's rules, the digest of its `table` and its split. Needs are not part."""
    discovery: dict[str, Any]
    if spec.discovery is None:
        discovery = {"weights": Merit.of(spec, score).weights}
    else:
        discovery = spec.discovery.model_dump(mode="json", exclude={"need"})
    if isinstance(spec.discovery, HitsSpec) and spec.discovery.families:
        discovery["families"] = [
            spec.discovery.families.distance,
            spec.discovery.families_per_hit,
        ]
    learning = spec.learning and spec.learning.model_dump(mode="json", exclude={"need"})
    if learning and (learning["among"], learning["cap"]) == ("all", None):
        del learning["among"], learning["cap"]  # Stored hashes were made without these keys.
    rules = [spec.rounds, spec.batch, spec.direction, spec.all_readouts, discovery, learning]
    if learning and learning["rule"] == "ndcg":
        del learning["rule"]
    if deliverable := spec.deliverable.model_dump(exclude_defaults=True):
        rules.append(deliverable)
    if spec.fresh_seeds:
        rules.append({"fresh_seeds": spec.fresh_seeds})
    data = [table, split.seed_rows.tolist(), split.holdout.tolist()]
    return hashlib.sha256(json.dumps([rules, data], sort_keys=True).encode()).hexdigest()

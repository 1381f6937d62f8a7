"""What a task declares in `task.toml` and `campaign.json`, and which of it labquota can honour."""

from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, Field

from scheduler.campaigns.deliverable import MAX_BYTES


class _Phase(BaseModel):
    timeout_sec: float = Field(gt=0)


class _About(BaseModel):
    name: str = Field(min_length=1)


class Manifest(BaseModel):
    """A task's `task.toml`."""

    task: _About
    agent: _Phase
    verifier: _Phase
    artifacts: list[dict[str, Any] | str]


class _DesignSpace(BaseModel):
    kind: str = "catalog"
    shared_pool: bool = False
    description: str = ""


class _Measurement(BaseModel):
    name: str
    description: str = ""
    higher_is_better: bool | None = None
    kind: str = Field("value", exclude=True)


class _Stage(BaseModel):
    label: str = ""
    batch_size: int
    catalog: str = ""
    composition: object = None


class _Deliverable(BaseModel):
    kind: str
    format_version: int
    filename: str = Field(pattern=r"^\w[\w.-]*$")
    max_bytes: int
    input_field: str = ""
    description: str = ""
    requires_stages: int | None = None


class _Backend(BaseModel):
    kind: str


class Contract(BaseModel):
    """A task's `campaign.json`."""

    format_version: int
    campaign_id: str
    source: str
    objective: str
    design_id_field: str
    design_space: _DesignSpace = _DesignSpace()
    measurements: list[_Measurement] = Field(min_length=1)
    stages: list[_Stage] = Field(min_length=1)
    deliverable: _Deliverable
    backend: _Backend

    @property
    def readouts(self) -> list[str]:
        return [each.name for each in self.measurements]

    def unsupported(self, manifest: Manifest) -> Iterator[str]:
        """Name each thing that the task asks for and labquota cannot do."""
        space, stages, deliverable = self.design_space, self.stages, self.deliverable
        if self.format_version != 1:
            yield f"format_version {self.format_version}"
        if space.kind != "catalog":
            yield f"a design_space of kind {space.kind!r}"
        elif len(stages) > 1 and not (space.shared_pool and len({s.catalog for s in stages}) == 1):
            yield "stages without one shared_pool"
        if len({stage.batch_size for stage in stages}) > 1:
            yield "stages that differ in batch_size"
        if any(stage.composition for stage in stages):
            yield "a stage's composition rule"
        for each in self.measurements:
            if each.kind != "value":
                yield f"the measurement {each.name!r} of kind {each.kind!r}"
        if (deliverable.kind, deliverable.format_version) != ("js-predictor", 1):
            yield f"a deliverable of kind {deliverable.kind!r}, format {deliverable.format_version}"
        if deliverable.max_bytes > MAX_BYTES:
            yield f"a deliverable's max_bytes above {MAX_BYTES:,}"
        if deliverable.requires_stages not in (None, len(stages)):
            yield "a deliverable's requires_stages"
        if self.backend.kind not in ("replay", "twin"):
            yield f"a backend of kind {self.backend.kind!r}"
        supplied = ("/state/ledger.json", f"/state/deliverables/{deliverable.filename}")
        for artifact in manifest.artifacts:
            source = artifact if isinstance(artifact, str) else artifact.get("source")
            if source not in supplied:
                yield f"the artifact {source!r}"

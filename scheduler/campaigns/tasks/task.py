"""Reads a task's folder into memory, so that no later edit can change a running study."""

import hashlib
import json
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from lab_adapters.campaign_folder import CARD, COPY_AGAIN, CampaignFolder, parsed
from labquota_base.errors import InputError, suggest
from labquota_base.tables import Table, decode, read_bytes, read_table
from scheduler.campaigns.tasks.contract import Contract, Manifest
from scheduler.campaigns.tasks.gates import TaskGates
from scheduler.campaigns.tasks.held_out import HeldOut, read_held_out
from scheduler.campaigns.tasks.truth import VERIFIER, Truth, read_literals

MANIFEST = "task.toml"


@dataclass(frozen=True, eq=False, repr=False)
class Task:
    """A task. Agents may have its `instructions`, `files` and `client`, and nothing else.

    Attributes:
        instructions: The prompt. It names each of `files` as /app/NAME.
        files: What the task puts in an agent's working folder, by relative path.
        client: The `asb` client and its runner, by file name.
        tests: The verifier and its data, by relative path.
        settings: The keys of a `[[campaigns]]` table that the task settles.
        catalog: The designs that may be ordered, without their readings.
        readings: Their recorded readings, a row for each.
        seed: The table of seed data among `files`.
        shown: The table of held-out designs among `files`, if the task shows them.
        decides: Whether its verifier can judge the trials, which needs the recorded readings.
    """

    folder: Path
    manifest: Manifest
    contract: Contract
    instructions: str
    files: Mapping[str, bytes]
    client: Mapping[str, bytes]
    tests: Mapping[str, bytes]
    settings: Mapping[str, Any]
    gates: TaskGates
    catalog: Table
    readings: list[list[float]]
    held_out: HeldOut
    seed: Table | None
    shown: Table | None
    decides: bool = True

    @cached_property
    def digest(self) -> str:
        """A hash of all that agents are given and that the verifier reads."""
        parts = [
            {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
            for files in (self.files, self.tests)
        ]
        text = json.dumps([self.instructions, self.contract.model_dump(), parts], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def summary(self) -> dict[str, Any]:
        """What a ledger keeps of the task, to notice a change and to export its trials."""
        contract = self.contract
        return {
            "name": self.manifest.task.name,
            "digest": self.digest,
            "campaign_id": contract.campaign_id,
            "backend": contract.backend.kind,
            "id_field": contract.design_id_field,
            "filename": contract.deliverable.filename,
            "metrics": dict(self.gates.metrics),
        }


def read_task(folder: Path, seed_name: object = None) -> Task:
    """Read and check a task.

    Args:
        seed_name: The file of seed data in `environment/data`, if several could be.

    Raises:
        InputError: The folder is incomplete or inconsistent, or asks what labquota cannot do.
    """
    environment, tests = folder / "environment", folder / "tests"
    card = environment / "lab" / "campaign" / CARD
    manifest, contract = parsed(Manifest, folder / MANIFEST, tomllib.loads), parsed(Contract, card)
    if unsupported := list(contract.unsupported(manifest)):
        problem = f"labquota cannot honour {'; '.join(unsupported)}"
        raise InputError(problem, "Leave this task out of the study.", folder)
    lab, truth = CampaignFolder.open(card), Truth.read(tests)
    settings, readouts = lab.settings(), contract.readouts
    catalog, input_field = lab.catalog(contract.stages[0].catalog), contract.deliverable.input_field
    for name in (contract.design_id_field, input_field):
        if (column := catalog.require(name)) != name:
            problem = f"the task's card calls the column {column!r} {name!r}"
            raise InputError(problem, COPY_AGAIN, catalog.path, "header")
    pool = catalog.text(contract.design_id_field)
    # A twin is not run. The verifier accepts only these readings, so the twin can give no others.
    readings = truth.readings(pool, readouts)
    if contract.backend.kind == "replay":
        _check_replay(lab, pool, readouts, readings)

    literals = read_literals(tests / VERIFIER)
    sign = 1.0 if settings["direction"] == "max" else -1.0
    gates = TaskGates.read(literals.gates, truth, readouts, sign)
    held_out = read_held_out(truth, contract)
    instructions = _text(folder / "instruction.md")
    named = [path for path in environment.iterdir() if f"/app/{path.name}" in instructions]
    files = _contents(environment, [*named, *(environment / "data").rglob("*")])
    tables = list(_tables_with(input_field, environment, files))
    settings |= {
        "name": manifest.task.name.rpartition("/")[2],
        "holdout": len(held_out.ids),
        "discovery": gates.discovery,
        "learning": gates.learning,
        "deliverable": {
            "input_field": input_field,
            "max_bytes": contract.deliverable.max_bytes,
            "seconds": literals.predictor_seconds or manifest.verifier.timeout_sec,
        },
    }
    if "families" in gates.discovery:
        reference = _text(environment / "data" / "reference.fasta").splitlines()
        wild_type = "".join(line.strip() for line in reference if not line.startswith(">"))
        settings |= {"sequence": input_field, "wild_type": wild_type}
    return Task(
        folder,
        manifest,
        contract,
        instructions,
        files,
        _contents(environment / "asb", (environment / "asb").glob("*")),
        _contents(tests, tests.rglob("*")),
        settings,
        gates,
        catalog,
        readings,
        held_out,
        _seed([table for table in tables if set(readouts) <= set(table.columns)], seed_name),
        next((t for t in tables if sorted(t.text(input_field)) == sorted(held_out.inputs)), None),
    )


def rows_of(table: Table) -> list[dict[str, str]]:
    """A table's rows, with all of its columns."""
    rows = zip(*table.cells, strict=True)
    return [dict(zip(table.columns, row, strict=True)) for row in rows]


def _text(path: Path) -> str:
    return decode(read_bytes(path), path)[0]


def _contents(root: Path, paths: Iterable[Path]) -> dict[str, bytes]:
    """These files by their paths under `root`, without what Python or a file browser has left."""
    names = sorted(path.relative_to(root) for path in paths if path.is_file())
    return {
        name.as_posix(): read_bytes(root / name)
        for name in names
        if not any(part.startswith((".", "__pycache__")) for part in name.parts)
    }


def _tables_with(column: str, root: Path, files: Mapping[str, bytes]) -> Iterator[Table]:
    for name, content in files.items():
        if name.endswith(".csv") and column.encode() in content:
            table = read_table(root / name, data=content)
            if column in table.columns:
                yield table


def _check_replay(
    lab: CampaignFolder, pool: list[str], readouts: list[str], readings: list[list[float]]
) -> None:
    recorded = lab.values()
    for design, row in zip(pool, readings, strict=True):
        for name, true in zip(readouts, row, strict=True):
            value = recorded.get(design, {}).get(name)
            if value is None or not abs(value - true) <= 1e-12:
                problem = f"its replay table and its verifier disagree on {name} of {design!r}"
                raise InputError(problem, COPY_AGAIN, lab.path)


def _seed(measured: list[Table], name: object) -> Table | None:
    """No file says which table is the seed data. It has a predictor's input and the readings."""
    by_name = {table.path.name: table for table in measured}
    if name is None and len(by_name) < 2:
        return next(iter(measured), None)
    if isinstance(name, str) and name in by_name:
        return by_name[name]
    if name is None:
        problem = f"any of {', '.join(by_name)} could be the task's seed data"
        raise InputError(problem, "Name one as seed_designs.", place="task")
    remedy = suggest(str(name), by_name) if by_name else "Remove the key."
    raise InputError(f"the task has no seed data named {name!r}", remedy, place="seed_designs")

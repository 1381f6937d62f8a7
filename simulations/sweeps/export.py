"""Writes a comparison as JSON, CSV and a plot."""

import json
from os import PathLike
from pathlib import Path
from typing import Any

from labquota_base.files import write_file
from labquota_base.tables.writing import spreadsheet_csv
from simulations.sweeps.comparison import Comparison
from simulations.sweeps.plot import plot_regret


def write_comparison(comparison: Comparison, folder: str | PathLike[str]) -> list[Path]:
    """Write the files into a folder, and return their paths."""
    folder = Path(folder)
    document = comparison.to_json()
    paths = [folder / f"simulation.{kind}" for kind in ("json", "csv", "png")]
    write_file(paths[0], json.dumps(document, indent=2) + "\n")
    blank = dict.fromkeys(("needed", "paste", "all_in_with_paste"))
    references = [reference | blank for reference in document["references"]]
    rows = [_flat(row) for row in (*references, *document["policies"])]
    write_file(paths[1], spreadsheet_csv(list(rows[-1]), rows))
    plot_regret(comparison, paths[2])
    return paths


def _flat(row: dict[str, Any]) -> dict[str, Any]:
    flat = {}
    for key, value in row.items():
        if key.endswith("_interval"):
            name = key.removesuffix("_interval")
            flat[f"{name}_low"], flat[f"{name}_high"] = value or (None, None)
        elif key != "curve":
            flat[key] = value
    return flat

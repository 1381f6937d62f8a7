"""Finds the blocks of an Allotrope Simple Model (ASM) file, such as allotropy writes."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from lab_adapters.inbox.results.block import Block, Entry, Label, block_of, parse_well
from lab_adapters.well_words import status_named
from labquota_base.errors import InputError
from labquota_base.tables import Sheet, decode

_NOT_MEASURED = (
    "sample document",
    "device control",
    "custom information",
    "temperature",
    "setting",
)
_WAVELENGTHS = ("excitation wavelength setting", "detector wavelength setting")

Details = dict[str, str]


def asm_blocks(path: Path, data: bytes) -> list[Block]:
    """Returns a block for each quantity that was measured, or calculated from a single well."""
    try:
        quantities = _quantities(json.loads(decode(data, path)[0]))
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        problem = f"this is not a readable Allotrope ASM file ({error})"
        raise InputError(problem, "Convert the instrument's file again.", path) from None
    if not quantities:
        problem = "this JSON file has no Allotrope ASM measurement with a sample and a value"
        raise InputError(problem, "Convert the instrument's file with allotropy.", path)
    blocks = []
    for name, values in quantities.items():
        entries = [Entry(1, 0, text, details) for text, details in values]
        block = block_of("ASM", Label.of([name]), Sheet(path, [], decimal="."), 1, entries)
        wells = ["well"] if any(map(parse_well, block.table.text("well"))) else []
        blocks.append(replace(block, id_columns=["sample"], well_columns=wells))
    return blocks


def _quantities(document: Any) -> dict[str, list[tuple[str, Details]]]:
    quantities = defaultdict(list)
    owners: dict[str, Details] = {}
    for measurement in _listed(document, "measurement document"):
        sample = measurement.get("sample document", {})
        owner = {
            "well": sample.get("well location identifier", sample.get("location identifier", "")),
            "plate": sample.get("well plate identifier", ""),
            "sample": sample.get("sample identifier", ""),
        }
        owner = owners[measurement.get("measurement identifier")] = _plain(owner)
        settings = {
            key: text
            for device in _listed(measurement, "device control document")
            for key, text in _plain(device).items()
        }
        band = "/".join(settings[key] for key in _WAVELENGTHS if key in settings)
        errors = list(_listed(measurement, "error document"))
        for name, value, details in _measured(measurement):
            text = _text(value)
            # In place of a reading such as OVRFLW, allotropy writes -0.0 and adds an error.
            if text in ("-0.0", "") or (errors and value == 0):
                named = [it["error"] for it in errors if status_named(it["error"])]
                text = (
                    named[0] if len(set(named)) == 1 else "failed" if errors or not text else text
                )
            label = f"{name} ({band} nm)" if band else name
            quantities[label].append((text, settings | details | owner))
    for result in _listed(document, "calculated data document"):
        sources = _listed(result, "data source document")
        wells = [owners[key] for it in sources if (key := it["data source identifier"]) in owners]
        if wells and all(well == wells[0] for well in wells):
            owners[result.get("calculated data identifier")] = wells[0]
            text = _text(result["calculated result"]["value"])
            text = "failed" if text in ("-0.0", "") else text
            quantities[result["calculated data name"]].append((text, wells[0]))
    return quantities


def _listed(node: Any, wanted: str) -> Iterator[Any]:
    """Yields the items of every list that has the wanted key, at any depth."""
    children = node.items() if isinstance(node, dict) else enumerate(node)
    for key, child in children:
        if key == wanted:
            yield from child
        elif isinstance(child, dict | list):
            yield from _listed(child, wanted)


def _measured(node: dict[str, Any]) -> Iterator[tuple[str, Any, Details]]:
    """Yields each quantity with the values beside it, such as its peak's name or its time."""
    for key, child in node.items():
        if any(word in key for word in _NOT_MEASURED):
            continue
        if isinstance(child, dict) and "cube-structure" in child:
            axes = [axis["concept"] for axis in child["cube-structure"]["dimensions"]]
            points = list(zip(*child["data"]["dimensions"], strict=True))
            measures = child["cube-structure"]["measures"], child["data"]["measures"]
            for measure, values in zip(*measures, strict=True):
                for point, value in zip(points, values, strict=True):
                    yield measure["concept"], value, _plain(dict(zip(axes, point, strict=True)))
        elif isinstance(child, dict) and "value" in child:
            yield key, child["value"], {k: v for k, v in _plain(node).items() if k != key}
        else:
            for item in child if isinstance(child, list) else [child]:
                if isinstance(item, dict):
                    yield from _measured(item)


def _plain(node: dict[str, Any]) -> Details:
    """Returns the text of an object's plain values and quantities."""
    values = {key: it.get("value", it) if isinstance(it, dict) else it for key, it in node.items()}
    return {
        key: _text(value)
        for key, value in values.items()
        if not isinstance(value, dict | list) and key != "measurement identifier"
    }


def _text(value: Any) -> str:
    text = "" if value is None else str(value)
    return text if text == "-0.0" or not isinstance(value, float) else text.removesuffix(".0")

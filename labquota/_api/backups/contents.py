"""Finds the files that a study needs, from what its file names."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from lab_adapters.campaign_folder import card_at
from labquota_base.errors import InputError
from scheduler.campaigns.prepared import FOLDER as PREPARED
from scheduler.studyfile.document import read_document
from scheduler.studyfile.schema import LabSpec, StudySpec
from scheduler.studyfile.study import take_folder_settings
from scheduler.studyfile.validation_errors import validated

# An inbox's draft is a job about to be sent, and the lab may have had it by the time of a restore.
_NEVER = (".drafts", "__pycache__")


@dataclass(frozen=True)
class Contents:
    """A study's files, by absolute paths.

    Attributes:
        root: The folder that holds them all: the study's own, unless a path leads out of it.
        inboxes: The folders among them that a lab writes to.
        left_out: What the study names by an absolute path, which a restore could not redirect.
    """

    study_file: Path
    root: Path
    files: list[Path]
    inboxes: list[Path]
    left_out: list[str]


def contents_of(study_file: Path, include: Sequence[Path] = ()) -> Contents:
    """The study file, what it names, what `prepare` measured, and any further paths."""
    document = read_document(study_file)
    folder = _plain(study_file).parent
    take_folder_settings(document)
    # The design tables stay unread, so that a mistake in one does not prevent a backup.
    spec = validated(StudySpec, document)
    labs = [*spec.labs.values()]
    labs += [LabSpec.model_validate(c.lab) for c in spec.campaigns if not isinstance(c.lab, str)]
    labs += [LabSpec.model_validate(c.simulate_on) for c in spec.campaigns if c.simulate_on]
    inboxes = [inbox for lab in labs if (inbox := lab.inbox)]
    words = [word for agent in spec.agents for word in agent.command or agent.arguments]
    words += [word for harness in spec.harnesses.values() for word in harness.command]
    words += [agent.python.rpartition(":")[0] for agent in spec.agents if agent.python]
    words += [word for lab in labs for word in lab.adapter_settings.values()]
    words += [word.rpartition(":")[0] for word in words if isinstance(word, str) and ".py:" in word]
    names = [*_data_of(spec), *inboxes, *(word for word in words if _is_file(folder, word))]
    left_out = sorted({name for name in names if Path(name).expanduser().is_absolute()})
    places = [_plain(folder / name) for name in names if name not in left_out]
    places = [card.parent if (card := card_at(place)) else place for place in places]
    for path in include:
        if not path.exists():
            raise InputError("there is no such file or folder", "Correct --include.", path)
    places += [_plain(study_file), folder / PREPARED, *map(_plain, include)]
    files = sorted({file for place in places for file in _files_in(place)})
    inbox_paths = {_plain(folder / name) for name in inboxes if name not in left_out}
    root = Path(os.path.commonpath([folder, *inbox_paths, *(file.parent for file in files)]))
    return Contents(_plain(study_file), root, files, sorted(inbox_paths), left_out)


def _data_of(spec: StudySpec) -> Iterator[str]:
    for each in spec.campaigns:
        given = (each.designs, each.seed_designs, each.holdout, each.controls)
        yield from (name for name in given if name and isinstance(name, str))
    yield from (name for agent in spec.agents for name in agent.reads)
    yield from (str(source.path) for source in (spec.priors.results if spec.priors else ()))
    if spec.scheduler.outcome_model:
        yield spec.scheduler.outcome_model


def _is_file(folder: Path, word: object) -> bool:
    with suppress(OSError, ValueError):  # A prompt can be too long to be a file's name.
        return isinstance(word, str) and (folder / word).is_file()
    return False


def _plain(path: Path) -> Path:
    """Absolute and without "..", but with its links, since the study finds its files by them."""
    return Path(os.path.normpath(path.absolute()))


def _files_in(place: Path) -> Iterator[Path]:
    if place.is_file():
        yield place
    elif place.is_dir():
        for parent, folders, names in os.walk(place, onerror=_refuse):
            folders[:] = [name for name in folders if name not in _NEVER]
            yield from filter(Path.is_file, (Path(parent, name) for name in names))


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):  # A technician may be tidying up.
        remedy = "Take the backup as the user that runs the service."
        raise InputError(f"cannot read the folder: {error.strerror}", remedy, error.filename)

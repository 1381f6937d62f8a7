"""Plays every arm on the same studies, saving as it goes so that it can resume."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from simulations.progress import progress_bar
from simulations.sources.cache import digest, read_arrays, write_arrays
from simulations.sources.source import StudySource
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import Played
from simulations.sweeps.workers import Chunk, play_chunk, play_chunks

CHUNK_STUDIES = 50
SEEDS_APART = 2**32  # Sweeps with different seeds share no study.
PROBE_STUDIES = 2


@dataclass(frozen=True)
class Sweeper:
    """Plays studies in parallel, and saves finished chunks of them.

    Attributes:
        jobs: How many cores to use; -1 for all.
        cluster: The address of a Dask scheduler to use instead.
        folder: Where finished chunks are kept. Without one, nothing is.
        progress: Whether to show progress on standard error.
    """

    jobs: int = -1
    cluster: str | None = None
    folder: Path | None = None
    progress: bool = True

    def play(
        self,
        source: StudySource,
        cases: Sequence[tuple[str, Arm]],
        repeats: int,
        seed: int = 0,
        chunk_studies: int = CHUNK_STUDIES,
    ) -> list[Played]:
        """`repeats` studies for each scenario and arm."""
        seeds = range(seed * SEEDS_APART, seed * SEEDS_APART + repeats)
        chunks: dict[str, Chunk] = {}
        done: dict[str, Played] = {}
        keys = []
        for scenario, arm in cases:
            probe = Chunk(scenario, arm, seeds[:PROBE_STUDIES])
            probed = play_chunk(source, probe)  # This also brings out mistakes at once.
            stem = _chunk_prefix(source, probe, probed)
            parts = (
                seeds[start : start + chunk_studies] for start in range(0, repeats, chunk_studies)
            )
            own = {f"{stem}-{part.start}-{len(part)}": Chunk(scenario, arm, part) for part in parts}
            keys.append(list(own))
            chunks |= own
            done |= {key: probed for key, chunk in own.items() if chunk.seeds == probe.seeds}
        done |= {key: played for key in chunks if (played := self._read(key))}
        left = {key: chunk for key, chunk in chunks.items() if key not in done}
        total, saved = sum(len(c.seeds) for c in chunks.values()), sum(map(len, done.values()))
        shown = self.progress and bool(left)
        with progress_bar("Simulating", "study", total, saved, shown) as bar:
            for key, played in play_chunks(source, left, self.jobs, self.cluster if left else None):
                done[key] = played
                if self.folder:
                    write_arrays(self.folder / f"{key}.npz", **vars(played))
                bar.update(len(played))
        return [Played.joined([done[key] for key in own]) for own in keys]

    def _read(self, key: str) -> Played | None:
        saved = self.folder and read_arrays(self.folder / f"{key}.npz", "metrics", "checkpoints")
        return Played(*saved) if saved else None


def _chunk_prefix(source: StudySource, probe: Chunk, played: Played) -> str:
    """The prefix of the file names of an arm's saved chunks.

    It covers the settings and what the first studies give, so that chunks are not reused once the
    data or a policy's code has changed.
    """
    arm = replace(probe.arm, policy=probe.arm.policy_name, label="")
    plan = source.draw(probe.scenario, probe.seeds[0]).plan
    results = played.metrics.round(9).tolist(), played.checkpoints.round(9).tolist()
    return digest(probe.scenario, arm, plan, results)

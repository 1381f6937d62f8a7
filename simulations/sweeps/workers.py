"""Plays chunks of studies in this process, on all cores or on Dask, with the same results."""

import tempfile
import uuid
from collections.abc import Iterator, Mapping
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, cast

import joblib
from threadpoolctl import threadpool_limits

from labquota_base.errors import InputError
from simulations.sources.source import StudySource
from simulations.sweeps.arms import Arm
from simulations.sweeps.play import Played, play_many

CONNECT_SECONDS = 20


class Chunk(NamedTuple):
    """Some studies of one arm."""

    scenario: str
    arm: Arm
    seeds: range


def play_chunk(source: StudySource, chunk: Chunk) -> Played:
    """Play on one thread, since threaded sums can differ in their last digits."""
    with threadpool_limits(1):
        return play_many(source, *chunk)


def play_chunks(
    source: StudySource, chunks: Mapping[str, Chunk], jobs: int, cluster: str | None
) -> Iterator[tuple[str, Played]]:
    """Each chunk's key and result, in whatever order they finish."""
    if cluster:
        yield from _on_cluster(source, chunks, cluster)
    elif joblib.effective_n_jobs(jobs) == 1 or len(chunks) < 2:
        yield from ((key, play_chunk(source, chunk)) for key, chunk in chunks.items())
    else:
        with tempfile.TemporaryDirectory() as folder:
            # A source is large, so each worker reads it once and not with each chunk.
            path = Path(folder, uuid.uuid4().hex)
            joblib.dump(joblib.wrap_non_picklable_objects(source, keep_wrapper=False), path)
            calls = (joblib.delayed(_play_saved)(path, *item) for item in chunks.items())
            yield from joblib.Parallel(jobs, return_as="generator_unordered", batch_size=1)(calls)


@lru_cache(maxsize=1)
def _saved_source(path: Path) -> StudySource:
    return cast(StudySource, joblib.load(path))


def _play_saved(path: Path, key: str, chunk: Chunk) -> tuple[str, Played]:
    return key, play_chunk(_saved_source(path), chunk)


def _on_cluster(
    source: StudySource, chunks: Mapping[str, Chunk], address: str
) -> Iterator[tuple[str, Played]]:
    try:
        from distributed import Client, as_completed
    except ImportError as error:
        remedy = 'Run `pip install ".[cluster]"` in labquota\'s folder.'
        raise InputError("a cluster needs Dask, which is not installed", remedy) from error
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        remedy = "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786."
        raise InputError(f"no Dask scheduler answers at {address}: {error}", remedy) from error
    with client:
        if not client.nthreads():
            raise InputError(
                f"the cluster at {address} has no workers", "Start some with `dask worker`."
            )
        shared = client.scatter(source, broadcast=True, hash=False)
        keys = {
            client.submit(play_chunk, shared, chunk, pure=False): key
            for key, chunk in chunks.items()
        }
        for future, played in as_completed(keys, with_results=True, loop=client.loop):
            yield keys[future], played

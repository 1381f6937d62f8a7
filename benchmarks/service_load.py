"""200 agents order at once, from labquota and from a bare route that makes one durable insert.

The two take turns, so both meet the same load. Request and restart times are then compared at two
sizes of the ledger. From the repository's root: python -m benchmarks.service_load
"""

import asyncio
import json
import multiprocessing
import tempfile
import threading
import time
from pathlib import Path
from statistics import median
from typing import Any
from urllib.parse import urlsplit

import psutil
import sqlalchemy as sa
import uvicorn
from fastapi import FastAPI

import labquota
from scheduler.runner.live import LiveStudy
from scheduler.service.http.agent_routes import Batch
from scheduler.service.http.server import LOOPBACK, listen
from scheduler.store.address import Address
from scheduler.store.database import Database
from scheduler.store.engines import make_engine
from scheduler.store.ledger import Ledger
from tests.postgres import free_port
from tests.scheduler.service import rig

AGENTS, ROUNDS, BATCH, WAVES = 200, 4, 4, 10
CAMPAIGN = f"""
[[campaigns]]
name = "north"
designs = "designs.csv"
id = "id"
factors = ["x", "y"]
objective = "gain"
rounds = {ROUNDS}
batch = {BATCH}
capacity = {AGENTS * BATCH}
discovery = {{ rule = "hits", at_least = 11, need = 4 }}
"""


def bare_service(file: Path, port: int) -> None:
    """The baseline: one route that inserts a row, with the same server and SQLite settings."""
    app, engine, lock = FastAPI(), make_engine(Address.of(file), True), threading.Lock()
    orders = sa.Table("orders", sa.MetaData(), sa.Column("designs", sa.Text))
    orders.create(engine)

    @app.post("/v1/experiments")
    def order(batch: Batch) -> dict[str, bool]:
        # Without the lock, its threads would lose time sleeping on SQLite's.
        with lock, engine.begin() as connection:
            connection.execute(orders.insert(), {"designs": json.dumps(batch.designs)})
        return {"ok": True}

    app.get("/health")(lambda: {"ok": True})
    config = uvicorn.Config(app, access_log=False, log_level="error", timeout_keep_alive=600)
    uvicorn.Server(config).run([listen(LOOPBACK, port)])


class Connection:
    """A minimal keep-alive HTTP client, so that the client's own cost does not distort timings."""

    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._reader, self.writer = reader, writer

    async def ask(self, path: str, document: object = None) -> dict[str, Any]:
        body = b"" if document is None else json.dumps(document).encode()
        head = f"{'POST' if body else 'GET'} {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\n"
        head += f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n"
        self.writer.write(head.encode() + body)
        headers = (await self._reader.readuntil(b"\r\n\r\n")).lower()
        length = int(headers.partition(b"content-length:")[2].split()[0])
        reply = dict(json.loads(await self._reader.readexactly(length)))
        assert reply["ok"] and not reply.get("replayed"), reply
        return reply


async def at_once(lines: list[Connection], paths: list[str], document: object = None) -> float:
    began = time.perf_counter()
    await asyncio.gather(*(c.ask(path, document) for c, path in zip(lines, paths, strict=True)))
    return time.perf_counter() - began


async def timed(line: Connection, path: str, document: object = None) -> float:
    return 1000 * await at_once([line], [path], document)


def restart_seconds(study: Path, db: Path) -> tuple[int, float]:
    """The CPU time to verify and replay the ledger, which is the part of a restart that grows."""
    loaded, times = labquota.load_study(study), []
    for _ in range(3):
        began = time.process_time()
        with Database(db) as database:
            events = len(LiveStudy(loaded, Ledger.read(database)).entries())
        times.append(time.process_time() - began)
    return events, min(times)


async def measure(study: Path, db: Path, port: int, bare_port: int) -> None:
    trials = json.loads(study.with_name(f"{port}.json").read_text())["trials"]
    ours, bare = [
        [Connection(*await asyncio.open_connection(LOOPBACK, each)) for _ in range(AGENTS)]
        for each in (port, bare_port)
    ]
    bare_paths, our_bursts, bare_bursts = ["/v1/experiments"] * AGENTS, [], []
    for wave in range(1, WAVES + 1):
        links = [urlsplit(trial["url"]).path for trial in trials if trial["wave"] == wave]
        for number in range(ROUNDS):
            order = {"designs": [f"d{number}{y}" for y in range(BATCH)]}
            await at_once(ours, [f"{link}/v1/quota?wait=55" for link in links])
            if wave in (1, WAVES) and number == ROUNDS - 1:
                times = [
                    (
                        await timed(bare[0], bare_paths[0], order),
                        await timed(ours[0], f"{link}/v1/status"),
                        await timed(ours[0], f"{link}/v1/experiments", order),
                    )
                    for link in links
                ]
                baseline, status, ordering = map(median, zip(*times, strict=True))
                events, seconds = restart_seconds(study, db)
                print(
                    f"{events:6,} events: order {ordering:.2f} ms, status {status:.2f} ms "
                    f"(bare insert {baseline:.2f} ms); replay on restart {seconds:.3f} s"
                )
                continue
            bare_bursts.append(await at_once(bare, bare_paths, order))
            our_bursts.append(
                await at_once(ours, [f"{link}/v1/experiments" for link in links], order)
            )
    for line in (*ours, *bare):
        line.writer.close()
    orders = AGENTS * len(our_bursts)
    print(
        f"{orders:,} orders, {AGENTS} at once, no error: {orders / sum(our_bursts):.0f} a second, "
        f"against {orders / sum(bare_bursts):.0f} for the bare route. "
        f"Ratio {sum(bare_bursts) / sum(our_bursts):.2f}."
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, port, bare_port = Path(name), free_port(), free_port()
        agents = rig.outside(*(f"agent-{number}" for number in range(AGENTS)))
        study = rig.live_study(folder, f"waves = {WAVES}", "", agents, CAMPAIGN)
        servers = [
            rig.start_service(study, folder / "study.db", port),
            multiprocessing.get_context("spawn").Process(
                target=bare_service, args=(folder / "bare.db", bare_port)
            ),
        ]
        servers[1].start()
        try:
            rig.until(lambda: rig.answers(port) and rig.answers(bare_port))
            asyncio.run(measure(study, folder / "study.db", port, bare_port))
        finally:
            for server in servers:
                server.kill()
                server.join()
    print(f"Load {psutil.getloadavg()[0]:.1f} on {psutil.cpu_count()} cores.")


if __name__ == "__main__":
    main()

"""A MADSci node with one action, `measure`, that labquota can call.

lab = { kind = "madsci", url = "http://127.0.0.1:2000" }
"""

import math
import threading
from typing import Any

from bench import Bench, CancelledError, bench_parser
from madsci.common.types.action_types import ActionCancelled
from madsci.common.types.node_types import RestNodeConfig
from madsci.node_module.helpers import action
from madsci.node_module.rest_node_module import RestNode

# MADSci sends infinity as null, which would make an out-of-range well look like a failed one.
WORDS = {math.inf: "above_range", -math.inf: "below_range"}


class BenchNode(RestNode):
    """Measures a batch of designs."""

    def __init__(self, bench: Bench, config: RestNodeConfig) -> None:
        super().__init__(config)
        self._bench = bench
        self._stop = threading.Event()

    @action
    def measure(self, order: dict[str, Any]) -> dict:
        """Measure every well of an order."""
        self._stop.clear()
        try:
            wells = self._bench.measure(order, self._stop)
        except CancelledError:
            return ActionCancelled()  # An exception would leave the node needing a reset.
        readings = [{name: WORDS.get(x, x) for name, x in well.items()} for well in wells]
        return {"readings": readings}

    def cancel(self) -> bool:
        """Stop the running action."""
        self._stop.set()
        return True


if __name__ == "__main__":
    args = bench_parser(__doc__, port=2000).parse_args()
    tls = {"ssl_certfile": str(args.cert), "ssl_keyfile": str(args.key)} if args.cert else {}
    config = RestNodeConfig(
        node_name="bench",
        node_url=f"{'https' if tls else 'http'}://{args.host}:{args.port}",
        uvicorn_kwargs=tls,
        enable_registry_resolution=False,
    )
    BenchNode(Bench(args.table, args.folder), config).start_node()

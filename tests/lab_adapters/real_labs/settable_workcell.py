"""The example workcell, with a route that sets its status. MADSci itself has no such route."""

import sys
from pathlib import Path

from classy_fastapi import post
from madsci.common.types.workcell_types import WorkcellStatus
from madsci.workcell_manager.workcell_server import WorkcellManager


class SettableManager(WorkcellManager):
    @post("/set-status")
    def set_status(self, flags: dict[str, bool]) -> None:
        self.state_handler.set_workcell_status(WorkcellStatus(**flags))


if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parents[3] / "examples" / "labs"))
    import madsci_workcell

    madsci_workcell.WorkcellManager = SettableManager
    madsci_workcell.main()

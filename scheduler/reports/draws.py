"""Writes the prior and posterior draws as a netCDF file that ArviZ can open."""

import io

import h5netcdf
import h5py
import numpy as np

from scheduler.reports.trust.check import informed
from scheduler.results.result import StudyResult

CHAINS = 4  # The draws are independent. ArviZ expects chains, so they are split up.


def draws_file(result: StudyResult) -> bytes:
    """The groups `prior` and `posterior`, each with `rate` by chain, draw and agent."""
    plan, file = result.plan, io.BytesIO()
    # Written directly, since ArviZ 0.23 and 1.x share the format but not the calls that write it.
    with h5netcdf.File(file, "w") as root:
        posterior = informed(result.policy.make_belief(plan), result.trials, result.rehearsals)
        for name, belief in (("posterior", posterior), ("prior", result.policy.make_belief(plan))):
            draws = belief.outlook_with_withdrawn().draws
            rates = draws.reshape(CHAINS, -1, len(plan.agents))
            group = root.create_group(name)
            group.attrs["inference_library"] = "labquota"
            group.dimensions = dict(zip(("chain", "draw", "agent"), rates.shape, strict=True))
            group.create_variable("chain", ("chain",), data=np.arange(CHAINS))
            group.create_variable("draw", ("draw",), data=np.arange(rates.shape[1]))
            agents = group.create_variable("agent", ("agent",), dtype=h5py.string_dtype())
            agents[:] = np.array(plan.agents, dtype=object)
            group.create_variable("rate", ("chain", "draw", "agent"), data=rates)
    return file.getvalue()

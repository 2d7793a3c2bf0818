"""How the files beside this one were made: by release 0.1.0, at commit 2911b30.

They stand for what users have on their disks, so never make them again with later code. For each
case there is the table, a JSON snapshot and a SQLite file. Rows 0 to 5 were attached and completed,
then three were proposed: one completed, one failed, and one is still running.

    python make.py FOLDER
"""

import gzip
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from ax.api.client import Client

from botorch_pareto_shell import CandidatePool
from botorch_pareto_shell.ax import pool_parameters, pool_strategy, sqlite_storage

CORES = ["c1ccccc1", "c1ccncc1", "C1CCCCC1", "c1ccsc1", "CC(C)", "C1CCOC1"]
GROUPS = ["O", "N", "Cl", "C(=O)O", "C#N"]
FEATURES = {
    "smiles": pd.DataFrame({"smiles": [core + group for core, group in product(CORES, GROUPS)]}),
    "logarithmic": pd.DataFrame(
        product([1e-9, 1e-8, 1e-7, 1e-6, 1e-5, 1e-4], [1, 10, 100, 1000, 10000]),
        columns=["dose", "minutes"],
    ),
    "gaps": pd.DataFrame(
        product(["water", "ethanol", None], ["Pd", "Ni"], [20, 40, None, 80, 100]),
        columns=["solvent", "metal", "temperature"],
    ),
}


def make(name: str, folder: Path, scratch: Path) -> None:
    rng = np.random.default_rng(0)
    table = FEATURES[name].iloc[rng.permutation(30)]
    table = table.assign(gain=rng.random(30), leak=1e-12 * rng.random(30))
    table.to_csv(folder / f"{name}.csv", index=False)
    table = pd.read_csv(folder / f"{name}.csv")
    pool = CandidatePool(table, list(FEATURES[name]))
    client = Client(storage_config=sqlite_storage(scratch / f"{name}.db"))
    client.configure_experiment(pool_parameters(pool), name=name)
    client.configure_optimization("gain, -leak")
    client.set_generation_strategy(pool_strategy(pool, "pnd", model="gp", budget=20, seed=4))
    results = table[["gain", "leak"]].to_dict("records")
    for row in range(6):
        client.complete_trial(client.attach_trial({"row": row}), results[row])
    proposed = client.get_next_trials(3)
    client.complete_trial(6, results[proposed[6]["row"]])
    client.mark_trial_failed(7)
    client.save_to_json_file(str(scratch / f"{name}.json"))
    for file in (f"{name}.json", f"{name}.db"):
        (folder / f"{file}.gz").write_bytes(gzip.compress((scratch / file).read_bytes(), mtime=0))


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        for name in FEATURES:
            make(name, Path(sys.argv[1]), Path(scratch))

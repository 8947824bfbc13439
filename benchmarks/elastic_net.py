"""Paths of 50 alphas for the l1 logistic loss and the elastic-net hinge, beside their peers at equal objectives.

``--adelie`` names a Python that has adelie. A peer that does not reach the optima within the limit is counted at the
time of its most accurate run, which flatters it.
"""

import json
import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, finish, geometric_mean, print_table, race, target
from benchmarks.jobs import alpha_grid, eight_jobs
from benchmarks.path_peers import EQUAL
from marginwise import elastic_net_path

#: For each loss its share of l1 penalty, and by how many times each peer should be slower.
PROBLEMS = {"logistic": (1.0, {"liblinear": 2, "skglm": 2, "adelie": 1}), "hinge": (0.5, {"ReHLine": 2})}


def peer_run(python, peer, job_file, limit):
    """Its seconds, and the excess of its objectives."""
    command = [python, Path(__file__).with_name("path_peers.py"), peer, job_file]
    one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
    try:
        output = subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, check=True, timeout=limit).stdout
    except subprocess.TimeoutExpired as stopped:
        output = stopped.stdout or b""
    tries = [json.loads(line) for line in output.splitlines() if line.startswith(b"{")]
    best = min(tries, key=lambda one: one["excess"], default={"seconds": limit / 2, "excess": np.inf})
    return best["seconds"], best["excess"]


def runs(options, loss, job_file):
    l1_ratio, peers = PROBLEMS[loss]
    for name, X, y in eight_jobs(options.data):
        # Under the logistic loss the first column enters at the hinge's alpha times the larger class's share.
        alphas = alpha_grid(X, y) / l1_ratio * (max(np.mean(y > 0), np.mean(y < 0)) if loss == "logistic" else 1)
        ours = partial(elastic_net_path, X, y, alphas, loss=loss, l1_ratio=l1_ratio)
        ours()
        seconds, path = race({"ours": ours}, options.repeats, patience=3)["ours"]
        np.savez(job_file, X=X, y=y, alphas=alphas, loss=loss, l1_ratio=l1_ratio, optima=path.objectives)
        row = {"job": name, "marginwise": seconds}
        for peer in peers:
            python = options.adelie if peer == "adelie" else sys.executable
            row[peer], excess = peer_run(python, peer, job_file, options.limit)
            row[f"{peer} excess"] = f"{excess:.0e}" if excess > EQUAL else ""
        print(row, file=sys.stderr, flush=True)
        yield row


def main():
    options = arguments(__doc__, repeats=7, limit=60.0, adelie=sys.executable, only="")
    for loss in filter(lambda loss: options.only in ("", loss), PROBLEMS):
        with tempfile.TemporaryDirectory() as folder:
            table = pd.DataFrame(runs(options, loss, Path(folder) / "job.npz"))
        print_table(table)
        for peer, least in PROBLEMS[loss][1].items():
            target(f"times faster than {peer}", geometric_mean(table[peer] / table["marginwise"]), at_least=least)
    finish()


if __name__ == "__main__":
    main()

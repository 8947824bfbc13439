"""The command line: its start, its time and memory on long files, and Ctrl-C."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import pandas as pd

from benchmarks.generated import mixed_table
from benchmarks.harness import arguments, finish, race, target, timed
from marginwise import AdaptiveClassifier, save
from marginwise.readers.options import ReadOptions
from marginwise.readers.tables import read_training

COMMAND = [sys.executable, "-m", "marginwise"]
#: Runs the command line, and then prints its own peak memory in kB.
MEASURED = """import atexit, pathlib, runpy
atexit.register(lambda: print(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]))
runpy.run_module("marginwise", run_name="__main__")"""


def measured(*words):
    """Seconds, and peak megabytes."""
    call = partial(subprocess.run, [sys.executable, "-c", MEASURED, *words], capture_output=True, check=True)
    seconds, finished = timed(call)
    return seconds, int(finished.stdout.split()[-1]) / 1e3


def write_rows(path, n_rows):
    """The rows differ in their first column, so that none is a copy."""
    X, y = mixed_table(100_000)
    header, *lines = X.assign(y=y).to_csv(index=False).splitlines()
    with path.open("w") as file:
        print(f"extra,{header}", file=file)
        for start in range(0, n_rows, len(lines)):
            file.writelines(f"{start / 1e7},{line}\n" for line in lines[: n_rows - start])
    return path


def demo(folder):
    fresh = {**os.environ, "NUMBA_CACHE_DIR": str(folder / "cache")}
    run = partial(subprocess.run, [*COMMAND, "demo"], env=fresh, capture_output=True, check=True)
    target("seconds for the first demo", timed(run)[0], at_most=8)
    target("seconds for a later demo", race({0: run}, 3)[0][0], at_most=4)


def predicting(folder):
    model = folder / "model.json"
    save(AdaptiveClassifier().fit(*mixed_table(5000)), model)
    runs = {
        n: partial(measured, "predict", model, write_rows(folder / f"{n}.csv", n), "-o", folder / "out.csv")
        for n in (10, 200_000, 2_000_000)
    }
    target("seconds for predict to start", race({0: runs[10]}, 5)[0][0], at_most=0.8)
    (_, few), (seconds, many) = runs[200_000](), runs[2_000_000]()
    target("seconds to predict 2 million rows", seconds, at_most=23 / 3)
    target(f"memory for ten times the rows, {many:.0f} MB", many / few, at_most=1.3)


def read_on_one_thread(path):
    with pd.option_context("mode.max_threads", 1):
        return pd.read_csv(path)


def fitting(folder):
    path, stata = write_rows(folder / "long.csv", 10**6), folder / "long.dta"
    readers = {
        "ours": partial(read_training, str(path), ReadOptions(), "y"),
        "pandas": partial(read_on_one_thread, path),
        "pandas on all cores": partial(pd.read_csv, path),
    }
    (ours, _), (theirs, _), (on_all_cores, _) = race(readers, 3).values()
    target(f"reading a million rows, {ours:.1f} s, over pandas' time on one thread", ours / theirs, at_most=1.5)
    print(f"... and over its time on all cores: {ours / on_all_cores:.2f}")
    pd.read_csv(path).astype({f"text{at}": "category" for at in range(6)} | {"y": "category"}).to_stata(stata)
    readers = {
        "ours": partial(read_training, str(stata), ReadOptions(), "y"),
        "pandas": partial(pd.read_stata, stata),
    }
    (ours, _), (theirs, _) = race(readers, 3).values()
    target(f"reading them from Stata's format, {ours:.1f} s, over pandas' time", ours / theirs, at_most=1.5)
    seconds, peak = measured("fit", write_rows(path, 10**7), "--target", "y")
    target(f"peak MB to fit a file of ten million rows, in {seconds:.0f} s", peak, at_most=2000)


def interrupting(folder):
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A job in the background would pass on its deafness.
    path, waits = write_rows(folder / "slow.csv", 200_000), []
    for delay, cache in [(0.5, "cache"), (4, "other"), (3, "cache"), (6, "cache")]:
        command = [*COMMAND, "fit", path, "--target", "y", "--max-terms", "none"]
        settings = {**os.environ, "NUMBA_CACHE_DIR": str(folder / cache)}
        process = subprocess.Popen(command, env=settings, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        time.sleep(delay)
        process.send_signal(signal.SIGINT)
        waits.append(timed(process.communicate)[0])
        assert process.returncode == 130
    target("longest wait after Ctrl-C, in seconds", max(waits), at_most=1)


def main():
    options = arguments(__doc__, needs_data=False, only="")
    with tempfile.TemporaryDirectory() as folder:
        for part in (demo, predicting, fitting, interrupting):
            if options.only in part.__name__:
                part(Path(folder))
    finish()


if __name__ == "__main__":
    main()

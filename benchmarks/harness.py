"""Timing, time limits and reporting, for all benchmarks."""

import argparse
import contextlib
import inspect
import multiprocessing
import os
import signal
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

_missed = []


def arguments(description, needs_data=True, **defaults):
    parser = argparse.ArgumentParser(description=description)
    if needs_data:
        parser.add_argument("data", help="the folder of data sets")
    for name, default in defaults.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=type(default), default=default)
    return parser.parse_args()


def timed(function, *args):
    """(seconds, result)."""
    start = time.perf_counter()
    result = function(*args)
    return time.perf_counter() - start, result


def race(contenders, repeats, patience=10.0):
    """{name: (median seconds, result)}. The runs take turns, so that a slow spell of the machine hits all.

    A contender gets no more turns once it has used ``patience`` seconds.
    """
    times, results = {name: [] for name in contenders}, {}
    for _ in range(repeats):
        for name, function in contenders.items():
            if sum(times[name]) < patience:
                seconds, results[name] = timed(function)
                times[name].append(seconds)
    return {name: (float(np.median(times[name])), results[name]) for name in contenders}


def _answer(pipe, function, args):
    os.setpgrp()
    warnings.simplefilter("ignore")
    pipe.send("started")
    result = function(*args)
    for progress in result if inspect.isgenerator(result) else [result]:
        pipe.send(progress)


def within(seconds, function, *args):
    """The result from a fresh process, or None if it takes longer than ``seconds``.

    Of a generator, it is the last result by then. Raises EOFError if the process fails before its first.
    """
    ours, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=_answer, args=(theirs, function, args))
    process.start()
    theirs.close()
    ours.recv()
    deadline, results = time.monotonic() + seconds, []
    try:
        while ours.poll(max(deadline - time.monotonic(), 0)):
            results.append(ours.recv())
    except EOFError:
        if not results:
            raise
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.join()
    return results[-1] if results else None


def peak_megabytes():
    """Of this process alone. A child's ``ru_maxrss`` would start from its parent's."""
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1e3


def geometric_mean(values):
    return float(np.exp(np.mean(np.log(values))))


def markdown_table(rows):
    frame = pd.DataFrame(rows).astype(object).fillna("-")
    lines = [frame.columns, ["---"] * frame.shape[1], *frame.to_numpy()]
    cells = ([f"{cell:.3g}" if isinstance(cell, float) else str(cell) for cell in line] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in cells)


def print_table(rows):
    print(markdown_table(rows), end="\n\n", flush=True)


def target(what, value, *, at_least=-np.inf, at_most=np.inf):
    is_met = at_least <= value <= at_most
    bound = f"at least {at_least:.4g}" if np.isfinite(at_least) else f"at most {at_most:.4g}"
    print(f"{'met   ' if is_met else 'MISSED'} {what}: {value:.4g} ({bound})", flush=True)
    if not is_met:
        _missed.append(what)


def finish():
    sys.exit(bool(_missed))

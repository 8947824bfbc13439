"""What only a real process shows: signals, pipes, terminals, and a read-only install."""

import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest

from marginwise.theory import CorrelatedGaussians
from tests.cli.conftest import FIT
from tests.conftest import loan_table

COMMAND = [sys.executable, "-m", "marginwise"]
pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals and terminals")


def test_a_terminal_gets_a_progress_bar_and_ctrl_c_stops_the_fit(run):
    import pty

    X, y = CorrelatedGaussians(60).sample(20_000, 0)
    pd.DataFrame(X.round(2)).add_prefix("x").assign(y=y).to_csv("big.csv", index=False)
    ours, theirs = pty.openpty()
    arguments = ["fit", "big.csv", "--target", "y", "--dictionary", "pairwise", "-o", "m.json"]
    process = subprocess.Popen([*COMMAND, *arguments], stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    seen = b""
    while b"Fitting the pairwise dictionary" not in seen:
        seen += os.read(ours, 4096)
    time.sleep(0.5)
    process.send_signal(signal.SIGINT)
    while b"Stopped." not in seen:
        seen += os.read(ours, 4096)
    assert process.wait() == 130
    assert b"Traceback" not in seen
    assert not Path("m.json").exists()


def test_a_long_read_shows_progress_and_stops_on_ctrl_c(run):
    import pty

    header, rows = Path("clean.csv").read_bytes().split(b"\n", 1)
    Path("long.csv").write_bytes(header + b"\n" + rows * 10_000)
    ours, theirs = pty.openpty()
    arguments = ["fit", "long.csv", "--target", "status"]
    process = subprocess.Popen([*COMMAND, *arguments], stderr=theirs, env={**os.environ, "TERM": "xterm"})
    os.close(theirs)
    seen = b""
    while b" rows" not in seen:
        seen += os.read(ours, 4096)
    process.send_signal(signal.SIGINT)
    while b"Stopped." not in seen:
        seen += os.read(ours, 4096)
    assert process.wait() == 130
    assert b"Read " in seen


def test_a_closed_pipe_ends_with_one_line(run):
    run(f"fit clean.csv {FIT} -o m.json")
    loan_table(20_000).to_csv("long.csv", index=False)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "predict", "m.json", "long.csv"], **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b"Error: the output pipe was closed before everything was written.\n"
    assert process.returncode == 1


def test_with_nowhere_to_cache_it_compiles_and_says_so():
    environment = {**os.environ, "NUMBA_CACHE_LOCATOR_CLASSES": "IPythonCacheLocator"}
    result = subprocess.run([*COMMAND, "demo"], env=environment, capture_output=True, text=True, check=True)
    assert result.stderr.count("Compiling") == 1
    assert "test rows" in result.stdout


def test_an_unreachable_scheduler(refuses):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        refuses(f"fit clean.csv {FIT} --scheduler {address}", "No Dask scheduler", address)

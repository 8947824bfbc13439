import os
import signal
import subprocess
import sys

import dask.dataframe as dd
import pytest
from distributed import Client, LocalCluster
from joblib import parallel_config
from numpy.testing import assert_array_equal

from marginwise import AdaptiveClassifier, SparseSVCCV, load
from marginwise.selection import Intervals, PenalizedSearch
from marginwise.support.progress import watching
from marginwise.theory import GaussianClasses, Segments
from tests.conftest import loan_table
from tests.tall_tables import mixed_table

X, y = GaussianClasses([[0] * 12, [0.5] * 12, [1, 0] * 6]).sample(3000, 0)


@pytest.fixture(scope="module")
def client():
    options = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


def tasks_run(client):
    return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


def test_a_cluster_gives_the_local_model(client):
    search = PenalizedSearch(Intervals(), {"k": range(5)}, "local_rademacher", n_resamples=4, n_jobs=-1)
    rows = Segments(2).sample(200, 0)
    local, local_criterion = SparseSVCCV().fit(X, y), search.fit(*rows).results_["criterion"]
    with parallel_config(backend="dask"):
        remote, remote_criterion = SparseSVCCV().fit(X, y), search.fit(*rows).results_["criterion"]
    assert tasks_run(client) > 0
    assert_array_equal(remote.coef_, local.coef_)
    assert_array_equal(remote_criterion, local_criterion)
    assert remote.error_ == local.error_


def test_the_command_line_uses_a_scheduler(client, tmp_path, loans):
    loan_table().to_csv(tmp_path / "loans.csv", index=False)
    before = tasks_run(client)
    arguments = ["fit", "loans.csv", "--target", "status", "-o", "m.json", "--scheduler", client.scheduler.address]
    subprocess.run([sys.executable, "-m", "marginwise", *arguments], cwd=tmp_path, check=True)
    assert tasks_run(client) > before
    assert load(tmp_path / "m.json").formula() == AdaptiveClassifier().fit(*loans).formula()


def test_a_killed_worker_does_not_change_the_model(client):
    victims = list(client.run(os.getpid).values())[:1]

    def kill_midway(stage, done, total):
        if done == 2 and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with parallel_config(backend="dask"), watching(kill_midway):
        remote = SparseSVCCV().fit(X, y)
    assert not victims
    assert_array_equal(remote.coef_, SparseSVCCV().fit(X, y).coef_)


@pytest.fixture(scope="module")
def tall(tmp_path_factory):
    """A folder of Parquet files, and the formula that their rows give in memory. Workers have the real sample size."""
    X, targets = mixed_table(60_000)
    folder = tmp_path_factory.mktemp("parts")
    dd.from_pandas(X.assign(status=targets["status"]), 12).to_parquet(folder, write_index=False)
    return folder, AdaptiveClassifier("linear").fit(X, targets["status"]).formula()


def test_a_dask_frame_survives_a_killed_worker(client, tall):
    client.wait_for_workers(2)
    frame, victims = dd.read_parquet(tall[0]), list(client.run(os.getpid).values())[:1]

    def kill_midway(stage, done, total):
        if stage.startswith("Checking every term") and victims:
            os.kill(victims.pop(), signal.SIGKILL)

    with parallel_config(backend="dask"), watching(kill_midway):
        model = AdaptiveClassifier("linear").fit(frame.drop(columns="status"), frame["status"])
    assert not victims
    assert model.formula() == tall[1]
    assert model.evaluate(frame, frame["status"]).n_rows == 60_000


def test_the_command_line_sends_files_to_a_scheduler(client, tall, tmp_path):
    client.wait_for_workers(2)
    before, address = tasks_run(client), client.scheduler.address
    command = f"fit {tall[0].name} --target status --dictionary linear -o {tmp_path}/m.json --scheduler {address}"
    subprocess.run([sys.executable, "-m", "marginwise", *command.split()], cwd=tall[0].parent, check=True)
    assert tasks_run(client) > before + 5 * 12
    assert load(tmp_path / "m.json").formula() == tall[1]

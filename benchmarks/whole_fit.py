"""`AdaptiveClassifier` on tall, wide and many-class tables: time, growth, memory, two cores and a cluster."""

import warnings
from functools import partial

import numpy as np
from joblib import Parallel, delayed, parallel_config
from lightgbm import LGBMClassifier
from sklearn.metrics import log_loss
from threadpoolctl import threadpool_limits

from benchmarks import peers
from benchmarks.generated import many_classes, mixed_table, wide_table
from benchmarks.harness import arguments, finish, peak_megabytes, race, target, timed, within
from marginwise import AdaptiveClassifier


def fit(X, y, n_jobs=1):
    return AdaptiveClassifier(n_jobs=n_jobs).fit(X, y)


def _peak_of_a_tall_fit():
    X, y = mixed_table(10**6)
    fit(X, y)
    return peak_megabytes(), X.memory_usage(deep=True).sum() / 1e6


def tall():
    (X, y), (X_test, y_test) = mixed_table(10**6), mixed_table(200_000, seed=1)
    (seconds, ours), (peer_seconds, peer) = timed(fit, X, y), timed(LGBMClassifier(n_jobs=1, verbose=-1).fit, X, y)
    target(f"a million rows, {seconds:.1f} s, over default LightGBM's time", seconds / peer_seconds, at_most=1)
    losses = [log_loss(y_test, model.predict_proba(X_test)) for model in (ours, peer)]
    target(f"... and over its log loss, with {len(ours.terms_)} terms", losses[0] / losses[1], at_most=1.005)
    seconds, peer_seconds = (timed(model.predict_proba, X)[0] for model in (ours, peer))
    target(f"times faster at predicting them, {seconds:.2f} s", peer_seconds / seconds, at_least=5)
    rows = X_test[:2000].to_dict("records")
    for method in (ours.formula_.predict_proba, ours.formula_.decide):
        seconds = timed(list, map(method, rows))[0]
        target(f"milliseconds for {method.__name__} of a dict", 1000 * seconds / len(rows), at_most=0.1)
    peak, frame = within(600, _peak_of_a_tall_fit)
    target(f"peak MB, for a frame of {frame:.0f} MB", peak, at_most=2 * frame + 400)


def growth():
    pairs = {
        "rows, from 5,000": (mixed_table(5000), mixed_table(50_000)),
        "columns, from 20": (mixed_table(5000), mixed_table(5000, n_numbers=194)),
        "levels, from 500": (mixed_table(50_000, n_levels=(3, 500)), mixed_table(50_000, n_levels=(3, 5000))),
    }
    for what, tables in pairs.items():
        few, many = (timed(fit, *table)[0] for table in tables)
        target(f"time for ten times the {what} in {few:.2f} s", many / few, at_most=12)


def hard_shapes():
    for what, table in {"200 x 20,000": wide_table(200, 20_000), "30 classes": many_classes(3000, 30)}.items():
        ours, theirs = timed(fit, *table)[0], timed(peers.lightgbm, *table)[0]
        target(f"times faster than tuned LightGBM on {what}, {ours:.1f} s", theirs / ours, at_least=1)


def _fit_in_processes(n_processes, table):
    """Each fits the whole table, so they share nothing but the machine."""
    Parallel(2)(delayed(fit)(*table) for _ in range(n_processes))


def two_cores():
    for what, table in {"30,000 rows": mixed_table(30_000), "8 classes": many_classes(10_000, 8)}.items():
        (one, first), (two, second) = race({jobs: partial(fit, *table, jobs) for jobs in (1, 2)}, 3).values()
        assert first.formula(17) == second.formula(17)
        target(f"speed-up on two cores, {what}, {one:.1f} s on one", one / two, at_least=1.6)
        _fit_in_processes(2, table)  # This loads the compiled code in both.
        (alone, _), (together, _) = race({n: partial(_fit_in_processes, n, table) for n in (1, 2)}, 3).values()
        print(f"... and of two separate processes: {2 * alone / together:.2f}")


def cluster():
    """Counts the arrays of the binned table's shape that reach each worker."""
    from distributed import Client, LocalCluster

    def watch():
        from marginwise.learning.terms import tasks

        call, tasks.seen = tasks._with_codes, []

        def noting(dictionary, codes):
            if not any(codes is other for other in tasks.seen):
                tasks.seen.append(codes)
            return call(dictionary, codes)

        tasks._with_codes = noting

    def count():
        from marginwise.learning.terms import tasks

        return len(tasks.seen)

    with LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None) as local, Client(local) as client:
        client.run(watch)
        with parallel_config(backend="dask"):
            fit(*mixed_table(10_000), -1)
        target("copies of the binned table on a worker", np.max(list(client.run(count).values())), at_most=1)


def main():
    options = arguments(__doc__, needs_data=False, only="")
    warnings.simplefilter("ignore")
    fit(*mixed_table(3000))  # These load the compiled code.
    fit(*many_classes(3000, 3))
    for part in (tall, growth, hard_shapes, two_cores, cluster):
        if options.only in part.__name__:
            with threadpool_limits(1):
                part()
    finish()


if __name__ == "__main__":
    main()

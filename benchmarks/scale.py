"""The simplex and the sparse SVMs: growth in rows and columns, peak memory, and two cores."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.harness import arguments, finish, peak_megabytes, print_table, race, target, within
from benchmarks.jobs import alpha_grid, generated
from marginwise import SparseSVC, SparseSVCCV, hinge_path

SHAPES = {"rows": [(10**4, 50), (10**5, 50), (10**6, 50)], "columns": [(200, 2000), (200, 20_000), (200, 200_000)]}


def grid_job(n, p):
    X, y = generated(n, p)
    job = partial(hinge_path, X, y, alpha_grid(X, y))
    job()
    return {
        "rows": n,
        "columns": p,
        "seconds": race({0: job}, 5)[0][0],
        "peak MB": peak_megabytes(),
        "X MB": X.nbytes / 1e6,
    }


def growth(picture):
    figure = Figure((7, 2.8), layout="constrained")
    for ax, (axis, shapes) in zip(figure.subplots(1, 2), SHAPES.items(), strict=True):
        rows = [within(600, grid_job, *shape) for shape in shapes]
        print_table(rows)
        target(f"time for ten times the {axis}", rows[2]["seconds"] / rows[1]["seconds"], at_most=13)
        target(f"peak MB with the most {axis}", rows[2]["peak MB"], at_most=2.5 * rows[2]["X MB"] + 400)
        sizes, seconds = np.array([[row[axis], row["seconds"]] for row in rows]).T
        ax.loglog(sizes, seconds, "o-", label="measured")
        ax.loglog(sizes, seconds[1] * sizes / sizes[1], ":", color="gray", label="linear growth")
        ax.set(xlabel=axis, ylabel="seconds for 50 alphas")
        ax.legend(frameon=False)
    if picture:
        figure.savefig(picture, dpi=110)


def _products(n_threads, size):
    """Six equal tasks that share nothing: what a second core can give on this machine just now."""
    square = np.ones((size, size))
    with threadpool_limits(1), ThreadPoolExecutor(n_threads) as pool:
        list(pool.map(np.matmul, [square] * 6, [square] * 6))


def two_cores():
    for shape in [(10_000, 50), (2000, 500), (100_000, 50)]:
        X, y = generated(*shape)
        fits = {jobs: partial(SparseSVCCV(n_jobs=jobs).fit, X, y) for jobs in (1, 2)}
        fits[1]()
        results = race(
            fits | {f"products on {jobs}": partial(_products, jobs, 1000) for jobs in (1, 2)}, 9, patience=20
        )
        (one, first), (two, second), (alone, _), (together, _) = results.values()
        np.testing.assert_array_equal(first.coef_, second.coef_)
        what = f"{shape}, {one:.2f} s on one; matrix products gain {alone / together:.2f}"
        target(f"speed-up of cross-validation on two cores, {what}", one / two, at_least=1.6)


def tall_defaults():
    """The exact path would take a hundred times as long on ten times the rows."""
    X, y = generated(200_000, 50)
    for model in SparseSVC(), SparseSVC(max_features=5), SparseSVCCV():
        fits = {n: partial(model.fit, X[:n], y[:n]) for n in (20_000, 200_000)}
        (few, _), (many, _) = race(fits, 3).values()
        print(f"{model} on 20,000 and 200,000 rows: {few:.2f} s and {many:.2f} s")
        target("its exponent of growth", np.log10(many / few), at_most=1.5)


def main():
    options = arguments(__doc__, needs_data=False, picture="")
    growth(options.picture)
    two_cores()
    tall_defaults()
    finish()


if __name__ == "__main__":
    main()

"""Scorecards beside their peers on the binary tables, and what sensible directions cost.

``--fasterrisk`` and ``--others`` name the Pythons that have FasterRisk, and optbinning and imodels. With
``--results FOLDER`` each of the peers' fits is kept there, and is not run again.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss, roc_auc_score

from benchmarks.accuracy import MOST_ROWS
from benchmarks.harness import arguments, finish, geometric_mean, print_table, target
from benchmarks.tables import splits, table_names
from marginwise import AdaptiveClassifier, ScorecardClassifier

#: For each table the class that is the risk, the columns that should raise it, and those that should lower it.
DIRECTIONS = {
    "german_credit": ("bad", ["duration_months", "amount", "installment_rate"], ["age"]),
    "home_equity": (
        "yes",
        ["derogatories", "delinquencies", "inquiries", "debt_to_income"],
        ["years_in_job", "oldest_credit_months"],
    ),
    "taiwan_default": (
        "yes",
        [f"months_late_{month}" for month in range(1, 7)],
        ["credit_limit", *(f"paid_{month}" for month in range(1, 7))],
    ),
}


def binary_splits(folder):
    """The first split of each table of two classes that is not wide, with the rarer class as 1."""
    for name in table_names(folder):
        split = next(splits(folder, name, 1, MOST_ROWS))
        classes, counts = np.unique(split.y, return_counts=True)
        if classes.size == 2 and split.X.shape[1] < 1000:
            risk = classes[counts.argmin()]
            yield name, split._replace(y=(split.y == risk).astype(int), y_test=(split.y_test == risk).astype(int))


def ours(split, **options):
    start = time.process_time()
    card = ScorecardClassifier(n_jobs=1, **options).fit(split.X, split.y)
    seconds = time.process_time() - start
    size = len(card.terms_) if options else int(np.count_nonzero(card.table_["share"]))
    return {"proba": card.predict_proba(split.X_test)[:, 1], "size": size, "seconds": seconds}


def theirs(python, peer, size, name, split, folder):
    kept, train, test = (folder / f"{name} {part}" for part in (f"{peer} {size}.json", "train.csv", "test.csv"))
    if not kept.exists():
        split.X.assign(label=split.y).to_csv(train, index=False)
        split.X_test.to_csv(test, index=False)
        command = [python, Path(__file__).with_name("card_peers.py"), peer, str(size), train, test]
        one_thread = {**os.environ, "OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "NUMBA_NUM_THREADS": "1"}
        kept.write_bytes(subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, check=True).stdout)
    return json.loads(kept.read_text())


def card_runs(options, folder):
    """A clinical score's size is its conditions, and a credit scale's its bands that have rows."""
    for name, split in binary_splits(options.data):
        results = {"credit scale": ours(split)}
        results["optbinning"] = theirs(
            options.others, "optbinning", results["credit scale"]["size"], name, split, folder
        )
        for size in (5, 10):
            results[f"marginwise {size}"] = ours(split, max_terms=size, max_points=5)
            for python, peer in ((options.fasterrisk, "FasterRisk"), (options.others, "FastRiskScore")):
                results[f"{peer} {size}"] = theirs(python, peer, size, name, split, folder)
        for model, result in results.items():
            proba = result.pop("proba")
            quality = {"log loss": log_loss(split.y_test, proba), "AUC": roc_auc_score(split.y_test, proba)}
            yield {"data": name, "model": model, **quality, **result}


def card_targets(runs):
    by_table, means = runs.pivot(index="data", columns="model"), runs.drop(columns="data").groupby("model").mean()
    print_table(by_table["log loss"].reset_index())
    print_table(means.reset_index())
    for size in (5, 10):
        own, peer = f"marginwise {size}", f"FasterRisk {size}"
        loss, seconds = means["log loss"], by_table["seconds"]
        target(f"log loss at {size} conditions over FasterRisk's", loss[own] / loss[peer], at_most=1)
        target("... and times faster", geometric_mean(seconds[peer] / seconds[own]), at_least=5)
    target("AUC of the credit scale", means["AUC"]["credit scale"], at_least=means["AUC"]["optbinning"])


def boosted_pairs(split, monotone, risk):
    """The test log loss of trees that, like a formula, join two columns at most."""
    from lightgbm import LGBMClassifier

    directions = [monotone.get(name, 0) for name in split.X]
    trees = LGBMClassifier(max_depth=2, n_estimators=600, learning_rate=0.05, n_jobs=1, verbose=-1)
    trees.set_params(monotone_constraints=directions).fit(split.X, split.y == risk)
    return log_loss(split.y_test == risk, trees.predict_proba(split.X_test))


def formula_loss(split, monotone, risk):
    model = AdaptiveClassifier(monotone=monotone, pos_label=risk, n_jobs=1).fit(split.X, split.y)
    return log_loss(split.y_test, model.predict_proba(split.X_test))


def cost_of_directions(loss, some_splits, monotone, risk):
    held, free = (np.mean([loss(split, own, risk) for split in some_splits]) for own in (monotone, {}))
    return held / free


def direction_targets(folder):
    for name, (risk, rising, falling) in DIRECTIONS.items():
        monotone = dict.fromkeys(rising, 1) | dict.fromkeys(falling, -1)
        job = list(splits(folder, name, 5, MOST_ROWS)), monotone, risk
        ours, theirs = cost_of_directions(formula_loss, *job), cost_of_directions(boosted_pairs, *job)
        target(f"log loss with {len(monotone)} directions on {name}, over that with none", ours, at_most=1.01)
        print(f"... and for LightGBM with trees of depth 2: {theirs:.3f}")


def main():
    options = arguments(__doc__, fasterrisk=sys.executable, others=sys.executable, results="", only="")
    warnings.simplefilter("ignore")
    ours(next(binary_splits(options.data))[1], max_terms=3, max_points=5)  # This loads the compiled code.
    if options.only != "cards":
        direction_targets(options.data)
    if options.only != "directions":
        with tempfile.TemporaryDirectory() as scratch:
            card_targets(pd.DataFrame(card_runs(options, Path(options.results or scratch))))
    finish()


if __name__ == "__main__":
    main()

"""The data sets of the solver benchmarks."""

import numpy as np
import pandas as pd

from benchmarks.tables import read
from marginwise.theory import CorrelatedGaussians


def generated(n, p, seed=0):
    X, y = CorrelatedGaussians(p).sample(n, seed)
    return X, 2.0 * y - 1


def standardized(X):
    X = np.ascontiguousarray(X, dtype=float)
    deviation = X.std(axis=0)
    return (X - X.mean(axis=0)) / np.where(deviation > 0, deviation, 1.0)


def signs(labels):
    return np.where(labels == np.unique(labels)[1], 1.0, -1.0)


def real(folder, name, classes=None):
    frame, labels = read(folder, name)
    if classes:
        keep = np.isin(labels, classes)
        frame, labels = frame[keep], labels[keep]
    return pd.get_dummies(frame), signs(labels)


def eight_jobs(folder):
    """Yield (name, standardized X, y in {-1, +1})."""
    sources = {
        "USPS 2 vs 4": lambda: real(folder, "usps_train", [2, 4]),
        "leukemia": lambda: real(folder, "leukemia"),
        "German credit": lambda: real(folder, "german_credit"),
        "spambase": lambda: real(folder, "spambase"),
        "adult": lambda: real(folder, "adult"),
        "generated wide": lambda: generated(100, 10_000),
        "generated square": lambda: generated(1000, 200),
        "generated tall": lambda: generated(10_000, 50),
    }
    for name, source in sources.items():
        X, y = source()
        yield name, standardized(X), y


def alpha_grid(X, y):
    """Fifty alphas, falling geometrically from a bound on the first joint to a hundredth of it."""
    positive = y > 0
    contrast = np.where(positive, 1 / positive.sum(), -1 / (~positive).sum())
    top = np.abs(X.T @ contrast).max() * min(positive.mean(), 1 - positive.mean())
    return np.geomspace(top, top / 100, 50)


def sms_job(folder):
    from sklearn.feature_extraction.text import TfidfVectorizer

    frame, labels = read(folder, "sms_spam")
    return TfidfVectorizer(ngram_range=(1, 2)).fit_transform(frame["text"]), signs(labels)

"""A threshold whose error among accepted rows is at most a limit, with a given confidence.

Thresholds are fixed in advance and tested from strict to lax by an exact binomial test, stopping at the
first failure. Such a fixed sequence needs no correction for its length. A start that accepts too few rows
would fail at once, so there are a few starts, which share the risk of a false certificate. A sequence
that reaches the next start carries its share along (Wiens's fallback procedure).
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtr, bdtri

from marginwise.decisions.rules import above_ties
from marginwise.support.arrays import Floats, Ints, Mask

#: The thresholds that are tested, one for each half percent of coverage.
_GRID = 200
#: As shares of the coverage that the model expects to reach.
_STARTS = np.array([0.3, 0.45, 0.6])
#: A start aims at this multiple of the rows that it needs, since the number accepted is random.
_HEADROOM = 1.3


@dataclass(frozen=True)
class Certificate:
    """The result of testing ``max_error`` on rows that were set aside from training.

    Attributes
    ----------
    certified : bool
    max_error, confidence : float
        The requested values.
    threshold : float
        Rows whose probability of error is at most this are accepted. Minus infinity if not certified.
    n_rows, n_accepted, n_errors : int
        The rows set aside for the test, those accepted, and the errors among them.
    message : str
        The guarantee in words, or what could be certified and what it would take.
    """

    certified: bool
    max_error: float
    confidence: float
    threshold: float
    n_rows: int
    n_accepted: int
    n_errors: int
    message: str


def rows_needed(max_error: float, risk: float) -> int:
    """The accepted rows that the test needs if none of them is wrong."""
    return int(np.ceil(np.log(risk) / np.log1p(-max_error)))


def _starts(expected_errors: Floats, n_rows: int, max_error: float, risk: float) -> Floats:
    """The shares of rows accepted at the starts, placed where the model itself expects the test to pass best."""
    reach = np.mean(np.sort(expected_errors).cumsum() <= max_error * np.arange(1, expected_errors.size + 1))
    fewest = _HEADROOM * rows_needed(max_error, risk / _STARTS.size) / n_rows
    fewest_alone = _HEADROOM * rows_needed(max_error, risk) / n_rows
    if fewest < reach * _STARTS[-1]:
        return np.asarray(np.maximum(reach * _STARTS, fewest))
    return np.array([min(1.0, max(reach * _STARTS[-1], fewest_alone))])


def _last_passed(p_values: Floats, starts: Ints, risk: float) -> int | None:
    """Each start adds ``risk`` to the level. A pass hands the level on, and a failure loses it."""
    level = 0.0
    last = None
    for at, added in enumerate(risk * np.bincount(starts, minlength=p_values.size)):
        level += added
        if level > 0 and p_values[at] <= level:
            last = at
        else:
            level = 0.0
    return last


def certify(known_doubt: Floats, doubt: Floats, wrong: Mask, max_error: float, confidence: float) -> Certificate:
    """Test thresholds on rows that nothing has seen. ``known_doubt``, from other rows, places them."""
    coverage = np.arange(1, _GRID + 1) / _GRID
    thresholds = above_ties(np.quantile(known_doubt, coverage, method="inverted_cdf"))
    thresholds[-1] = np.inf
    order = np.argsort(doubt)
    accepted = np.searchsorted(doubt[order], thresholds, side="right")
    errors = np.r_[0, np.cumsum(wrong[order])][accepted]
    starts = np.searchsorted(coverage, _starts(known_doubt, doubt.size, max_error, 1.0 - confidence))
    risk = (1.0 - confidence) / starts.size
    p_values = np.asarray(bdtr(errors, accepted, max_error), dtype=np.float64)
    best = _last_passed(p_values, starts, risk)
    asked = f"{100 * max_error:g}% with {100 * confidence:g}% confidence"
    if best is None:
        message = f"An error of at most {asked} could not be certified, so every row is rejected. "
        message += _advice(accepted[starts], errors[starts], doubt.size, max_error, risk)
        return Certificate(False, max_error, confidence, -np.inf, doubt.size, 0, 0, message)
    n_accepted = int(accepted[best])
    n_errors = int(errors[best])
    message = (
        f"On rows drawn like the training rows, the error among accepted rows is at most {asked}. Of {doubt.size:,} "
        f"rows set aside for the test, {n_accepted:,} were accepted and {n_errors:,} of those were misclassified."
    )
    return Certificate(True, max_error, confidence, float(thresholds[best]), doubt.size, n_accepted, n_errors, message)


def _advice(accepted: Ints, errors: Ints, n_rows: int, max_error: float, risk: float) -> str:
    """What the counts at the starts would have certified, and how many more rows they would have needed."""
    usable = accepted > errors
    if not usable.any():
        return f"It needs {rows_needed(max_error, risk):,} accepted rows with no error; the test had {n_rows:,} rows."
    accepted = accepted[usable]
    errors = errors[usable]
    bound = np.ceil(1000 * bdtri(errors, accepted, risk).min()) / 1000
    advice = f"The {n_rows:,} rows set aside for the test would support a max_error of about {bound:g}."
    factors = np.geomspace(1.05, 1000, 150)[:, None]
    passes = bdtr(np.ceil(errors * factors), np.ceil(accepted * factors).astype(np.int64), max_error) <= risk
    if not passes.any():
        return (
            f"{advice} More rows alone are unlikely to help: even the most confident predictions were wrong too often."
        )
    factor = float(f"{factors[passes.any(axis=1).argmax(), 0]:.2g}")
    return (
        f"{advice} At the observed error rate, it would need about {factor:g} times the data ({factor * n_rows:,.0f} "
        "rows)."
    )

"""The reference: an accurate but long model, towards which a formula is shortened."""

from dataclasses import dataclass, replace

import numpy as np

from marginwise.decisions.calibration import Calibration, log_softmax
from marginwise.decisions.costs import Costs
from marginwise.decisions.schemes import MarginRule, Scheme
from marginwise.learning import defaults
from marginwise.learning.dictionary import NONE, Dictionary, Fit, Grouping
from marginwise.learning.families import scores_of
from marginwise.learning.level_sets import categories, groupings_by_effect
from marginwise.learning.numeric import UNCALIBRATED, NumericScheme
from marginwise.learning.responses import AnyScheme, predictions_of
from marginwise.solvers.newton.losses import SmoothLoss, Squared, cross_entropy
from marginwise.support.arrays import Codes, Floats, Ints, Mask
from marginwise.support.checks import effective_count


def _as_scores(log_proba: Floats) -> Floats:
    """Two classes have one score, the log-odds of the second."""
    return log_proba[1:] - log_proba[:1] if len(log_proba) == 2 else log_proba


@dataclass(frozen=True)
class Model:
    """The mean of some fits' scores, with its calibration."""

    fits: list[Fit]
    scheme: AnyScheme
    calibration: Calibration
    present: Mask  # the classes that have training rows, if the target has classes
    temperature: float = 1.0  # its log-odds are divided by this as a `target`

    @classmethod
    def of_log_odds(cls, fit: Fit, present: Mask) -> "Model":
        """For a fit whose scores need no calibration."""
        scheme = Scheme("binary" if present.size == 2 else "multinomial", Costs(1.0 - np.eye(present.size)))
        return cls([fit], scheme, Calibration(np.ones(1), np.zeros(present.size)), present)

    @classmethod
    def empty(cls, log_shares: Floats, present: Mask) -> "Model":
        intercepts = _as_scores(log_shares)
        return cls.of_log_odds(Fit(np.empty((0, 2), np.int64), np.empty((0, intercepts.size)), intercepts), present)

    def shortened_to(self, fit: Fit) -> "Model":
        """For a fit to this model's `target`."""
        if isinstance(self.scheme, NumericScheme):
            return replace(self, fits=[fit], calibration=UNCALIBRATED)
        if self.scheme.rejects:
            return replace(self, fits=[fit])
        sharpened = fit._replace(coefs=self.temperature * fit.coefs, intercepts=self.temperature * fit.intercepts)
        return Model.of_log_odds(sharpened, self.present)

    def scores(self, dictionary: Dictionary) -> Floats:
        """(outputs, rows)."""
        return np.asarray(np.mean([scores_of(dictionary, [fit])[..., 0] for fit in self.fits], axis=0))

    def target(self, dictionary: Dictionary, weights: Floats) -> tuple[SmoothLoss, Floats]:
        """The loss whose excess is a formula's distance from the reference, and the scores at which it is least."""
        scores = self.scores(dictionary)
        if isinstance(self.scheme, NumericScheme):
            scores = self.calibration.slopes * scores + self.calibration.biases
            return Squared(scores, weights), scores
        if self.scheme.rejects:  # Its margins decide which rows are rejected, so the formula must keep them.
            return Squared(scores, weights), scores
        log_proba = log_softmax(self.calibration.log_proba(self.scheme.evidence(scores)) / self.temperature)
        return cross_entropy(np.exp(log_proba), weights), _as_scores(log_proba)

    def columns(self, dictionary: Dictionary) -> Ints:
        """Those that any of the fits reads."""
        read = [dictionary.for_terms_of(fit.groupings).columns_of(fit.terms) for fit in self.fits]
        return np.unique(np.concatenate(read))

    @property
    def n_free_scores(self) -> int:
        """The classes after the first, or the one number."""
        return max(self.present.size - 1, 1)

    @property
    def has_products(self) -> bool:
        return any((fit.terms[:, 1] != NONE).any() for fit in self.fits)


def outcomes(models: list[Model], dictionary: Dictionary) -> tuple[Floats, Mask | None]:
    """Predictions (outputs, rows, models), and any trained rejections, of models of one fit each on one path."""
    scheme = models[0].scheme
    scores = scores_of(dictionary, [model.fits[0] for model in models])
    predictions = predictions_of(scheme, [model.calibration for model in models], scheme.evidence(scores))
    if isinstance(scheme, Scheme) and scheme.rejects:
        return predictions, MarginRule(scheme, models[0].present).rejected(scores)
    return predictions, None


def with_mixed_rows(dictionary: Dictionary, weights: Floats, columns: Ints, n_scores: int) -> tuple[Codes, Floats]:
    """The rows of positive weight, and on a small table some more, which have a few cells from other rows.

    On a few rows, many formulas agree with the reference by chance. The reference can be asked about any row.
    """
    rows, n_rows = np.flatnonzero(weights > 0), effective_count(weights)
    n_mixed, mixed_share, mixed_weight = defaults.mixed_rows(columns.size * n_scores, n_rows)
    if n_mixed:
        # In the order of their content, the columns' places do not matter, and a weight of 2 is the same as two rows.
        content = np.sqrt(dictionary.table.codes[columns][:, rows], dtype=np.float64) @ (weights[rows] / weights.sum())
        columns = columns[np.argsort(content.round(9), kind="stable")]
        rows = rows[np.lexsort(dictionary.table.codes[columns][:, rows])]
    shares = weights[rows] / weights.sum()
    rng = np.random.default_rng(0)
    whole = rng.choice(rows, n_mixed, p=shares)
    is_mixed = rng.random((columns.size, n_mixed)) < mixed_share
    mixed = np.tile(whole, (columns.size, 1))
    mixed[is_mixed] = rng.choice(whole, np.count_nonzero(is_mixed))
    # The other columns are never read, and take up no memory.
    codes = np.zeros((len(dictionary.table.codes), rows.size + n_mixed), dtype=np.uint16)
    codes[columns, : rows.size] = dictionary.table.codes[columns][:, rows]
    codes[columns, rows.size :] = dictionary.table.codes[columns[:, None], mixed]
    counts = np.r_[n_rows * shares, np.full(n_mixed, mixed_weight / max(n_mixed, 1))]
    return codes, counts / counts.sum()


def level_groupings(dictionary: Dictionary, reference: Model, columns: Ints) -> list[Grouping]:
    """Each category's levels in the order of their effects in the reference, with every other column unknown."""
    table = dictionary.table
    n_known = np.diff(table.starts) - 1
    ordered = np.intersect1d(categories(dictionary, 4), columns)
    if not ordered.size:
        return []
    borders = np.r_[0, n_known[ordered].cumsum()]
    codes = np.zeros((len(table.codes), borders[-1]), dtype=np.uint16)
    codes[columns] = n_known[columns, None]
    for column, start in zip(ordered, borders, strict=False):
        codes[column, start : start + n_known[column]] = np.arange(n_known[column])
    scores = reference.target(dictionary.on(codes), np.ones(borders[-1]))[1]
    if len(scores) > 1:
        scores = scores - scores.mean(axis=0)
    effects = np.split(scores, borders[1:-1], axis=1)
    return [
        one
        for column, own in zip(ordered, effects, strict=True)
        for one in groupings_by_effect(table, int(column), own)
    ]

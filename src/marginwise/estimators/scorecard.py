"""`ScorecardClassifier`: a card of whole points."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.estimators.given import Given
from marginwise.estimators.new_rows import class_places, positive_place
from marginwise.formula.card_statistics import cutoff_table, cutoffs_of_risks, weight_of_evidence
from marginwise.formula.card_text import card_text
from marginwise.formula.cards import MOST_POINTS, Card, Counts, require_band_share
from marginwise.learning.data.constraints import Name
from marginwise.learning.data.rows import Rows
from marginwise.selection.plans import Method
from marginwise.support.arrays import CostMatrix, Floats, Folds, Ints, Labels, RejectCost, Seed, Table, sum_by
from marginwise.support.checks import require_count, require_number, sample_weights
from marginwise.tables.alignment import require_aligned
from marginwise.tables.dask_frames import lazy_on_dask

if TYPE_CHECKING:
    from marginwise.learning.assess.classes import ClassFindings
    from marginwise.learning.data.options import Options

#: The most that each of these may be. A card lists its totals, and its search goes a point at a time.
_LIMITS = {"max_points": MOST_POINTS, "points_to_double": 1000, "base_points": 1_000_000}


class ScorecardClassifier(FormulaClassifier):
    """A binary scorecard: each band of a column gives integer points, and their total determines the prediction.

    It is fitted as `AdaptiveClassifier` is, but its terms are only steps and sets of levels. *Risk* is the probability
    of the positive class.

    Parameters
    ----------
    max_terms : int or "auto", default="auto"
        The maximum number of bands, not counting the one with the fewest points in each column.
    max_points : int, optional
        Makes a clinical score: each band gives from 0 to this many points, and more points mean more risk.
    points_to_double, base_points, base_odds : float, default=20, 600 and 50
        Without ``max_points`` it is a credit scorecard, on which more points mean less risk. The odds against the
        positive class (good to bad) are ``base_odds`` at ``base_points``, and double with every ``points_to_double``
        (PDO).
    min_band_share : float, default=0.02
        The minimum fraction of the training rows in a band. Missing values and unknown levels are exempt, and so are a
        column with ``knots`` and a kept column that has no wider band.
    max_features, monotone, keep, knots, pos_label, min_sensitivity, min_specificity, allow
        As in `AdaptiveClassifier`. A monotonic constraint is on the risk, not on the points.
    cost_matrix, reject_cost, max_reject_rate, max_error, confidence, selection, cv, n_jobs, random_state
        As in `AdaptiveClassifier`.

    Attributes
    ----------
    table_ : DataFrame
        A row for each ``band`` of each ``column``: its ``points``, its ``share`` of the training rows, and their
        ``rate`` of the positive class, which is suppressed for fewer than five rows. A row's total is the sum of its
        bands' points.
    risks_ : DataFrame
        The ``risk`` at each ``total``, or at round totals of a long scale. ``share``, ``rate`` and the mean
        ``predicted`` risk are those of the training rows from that total up to the next.

    It also has the attributes of `AdaptiveClassifier`.

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True, as_frame=True)
    >>> card = ScorecardClassifier(max_terms=3, max_points=5, pos_label=0).fit(X, y)
    >>> len(card.terms_), card.points(X).dtype.kind
    (3, 'i')
    """

    def __init__(
        self,
        max_terms: int | Literal["auto"] = "auto",
        max_points: int | None = None,
        points_to_double: float = 20,
        base_points: float = 600,
        base_odds: float = 50,
        *,
        max_features: int | None = None,
        monotone: Mapping[Name, int] | None = None,
        keep: Collection[Name] | None = None,
        knots: Mapping[Name, Collection[object]] | None = None,
        pos_label: object = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        allow: Collection[str] | None = None,
        cost_matrix: CostMatrix = None,
        reject_cost: RejectCost = None,
        max_reject_rate: float | None = None,
        max_error: float | None = None,
        confidence: float = 0.95,
        selection: Method = "cv",
        cv: Folds = 5,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        min_band_share: float = 0.02,
    ) -> None:
        self.max_terms = max_terms
        self.max_points = max_points
        self.points_to_double = points_to_double
        self.base_points = base_points
        self.base_odds = base_odds
        self.max_features = max_features
        self.monotone = monotone
        self.keep = keep
        self.knots = knots
        self.pos_label = pos_label
        self.min_sensitivity = min_sensitivity
        self.min_specificity = min_specificity
        self.allow = allow
        self.cost_matrix = cost_matrix
        self.reject_cost = reject_cost
        self.max_reject_rate = max_reject_rate
        self.max_error = max_error
        self.confidence = confidence
        self.selection = selection
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.min_band_share = min_band_share

    def _check_options(self) -> None:
        if self.max_terms is None:
            raise ValueError(
                "max_terms must be a positive whole number or 'auto': a scorecard needs a limited number of terms."
            )
        super()._check_options()
        require_count("max_points", self.max_points, optional=True)
        require_band_share(self.min_band_share)
        require_number("points_to_double", self.points_to_double, positive=True)
        require_number("base_odds", self.base_odds, positive=True)
        if not isinstance(self.base_points, Real) or not np.isfinite(self.base_points):
            raise ValueError(f"base_points must be a finite number; got {self.base_points!r}.")
        for name, most in _LIMITS.items():
            if abs(getattr(self, name) or 0) > most:
                raise ValueError(f"{name} is {getattr(self, name)!r}, beyond the limit of {most:,}.")

    def _check_classes(self, classes: Labels) -> None:
        if classes.size > 2:
            raise ValueError(
                f"Only binary classification is supported. The target has {classes.size} classes, but a scorecard "
                "needs two. Use AdaptiveClassifier."
            )

    def _options(self, given: Given) -> "Options":
        from marginwise.learning.data.options import PointScale

        scale = PointScale(
            self.max_points, self.points_to_double, self.base_points, self.base_odds, self.min_band_share
        )
        return replace(super()._options(given), scale=scale)

    def _observe(self, findings: "ClassFindings") -> None:
        card, positive = Card(self.formula_), positive_place(self.formula_)

        def count(table: Floats, rows: Rows) -> Counts:
            return card.count(table, rows.y == positive, rows.weights)

        if findings.all_rows is None:
            counts = count(findings.table, findings.rows)
        else:
            counts = findings.all_rows.sum(list(self.formula_.inputs), lambda block: count(*block))
        self.table_, self.risks_ = card.tables_with(*card.observed(counts))

    @lazy_on_dask
    def points(self, X: Table) -> Ints:
        """Each row's total points."""
        return self.scores(X).to_numpy()[:, 0].astype(np.int64)

    def weight_of_evidence(self) -> pd.DataFrame:
        """``table_`` with each band's ``woe``, and its part of its column's information value, ``iv``.

        The weight of evidence is the logarithm of the band's share of the negative rows over its share of the positive.
        """
        positive = self._positive_place()
        assert self.baseline_ is not None
        return weight_of_evidence(self.table_, self.class_shares_[positive], self.baseline_.n_rows)

    def information_values(self) -> pd.Series:
        """The information value (IV) of each column of the scorecard, over its bands."""
        return self.weight_of_evidence().groupby("column", sort=False)["iv"].sum()

    def cutoffs(
        self, X: Table | None = None, y: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> pd.DataFrame:
        """By ``cutoff``: the ``approval_rate``, ``bad_rate`` among the approved, ``sensitivity`` and ``specificity``.

        A credit scorecard approves totals at or above the cut-off, and a clinical score those below it. A bad row is
        one of the positive class. Without ``X`` the table is for the training rows, and a rate that ``risks_``
        suppresses is replaced by the neighbouring one.
        """
        positive, card = self._positive_place(), Card(self.formula_)
        totals, is_rising = card.listed_totals(), (self.formula_.per_point or 0.0) > 0
        if X is None:
            return cutoffs_of_risks(self.risks_, is_rising=is_rising)
        if y is None:
            raise ValueError("Labels are needed: pass y as well as X.")
        require_aligned(X, y=y, sample_weight=sample_weight)
        lines = card.lines_of(self.scores(X).to_numpy()[:, 0])
        is_positive = class_places(y, self.classes_, lines.size) == positive
        weights = sample_weights(sample_weight, lines.size)
        shares, positives = (
            sum_by(lines, own, totals.size) / weights.sum() for own in (weights, weights * is_positive)
        )
        return cutoff_table(totals, shares, positives, is_rising=is_rising)

    def _positive_place(self) -> int:
        return positive_place(self._fitted_formula())

    def formula(self, digits: int = 6) -> str:
        """The scorecard as text: its bands, the risk at each total, and the decision for each range of totals."""
        require_count("digits", digits, 3)
        return card_text(self._fitted_formula(), digits, self.table_, self.risks_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_class = False
        return tags

"""`AdaptiveSurvival`: from a raw table to a short formula for the hazard of an event."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from marginwise.estimators import new_rows
from marginwise.estimators.arguments import Arguments
from marginwise.estimators.formula_estimator import FormulaEstimator, Task
from marginwise.estimators.given import Given
from marginwise.estimators.outputs import outputs_of
from marginwise.estimators.revisable import checked_rate
from marginwise.formula import Formula, Hazards
from marginwise.formula.card_text import card_text
from marginwise.formula.cards import MOST_POINTS, Card, require_band_share
from marginwise.learning.data.constraints import Name
from marginwise.learning.data.rows import Rows
from marginwise.learning.data.survival_rows import contributions_of, survival_rows
from marginwise.metrics.survival import SurvivalPerformance, SurvivalRows, survival_performance
from marginwise.metrics.survival.concordance import Concordance
from marginwise.metrics.survival.kaplan_meier import KaplanMeier
from marginwise.selection.plans import Method, unit_numbers
from marginwise.support.arrays import Floats, Folds, Ints, Labels, Mask, Seed, Table
from marginwise.support.checks import require_choice, require_count, require_number, sample_weights
from marginwise.tables.alignment import require_aligned
from marginwise.tables.censored import require_events, require_followed_up, survival_target, two_parts
from marginwise.tables.counts import WeightKind
from marginwise.tables.dask_frames import lazy_on_dask
from marginwise.tables.headers import Header
from marginwise.tables.subgroups import By, Values

if TYPE_CHECKING:
    from marginwise.learning.assess.survival import SurvivalFindings
    from marginwise.learning.data.options import Options


class AdaptiveSurvival(FormulaEstimator):
    """A proportional hazards model for right-censored data, as a short formula.

    Each term multiplies the hazard by its hazard ratio, and a short table of baseline survival turns that into the
    risk by any time. ``y`` has two fields or columns, the event and then the time, as in scikit-survival.

    Parameters
    ----------
    max_terms : int, "auto" or None, default="auto"
        The maximum number of terms. "auto" keeps only the terms that lower the loss enough. None returns the
        l1-penalized fit, unpruned.
    monotone : dict, optional
        Monotonic constraints by column name: +1 if the hazard is non-decreasing in the column, and -1 if it is
        non-increasing.
    keep : list of str, optional
        Columns that are forced into the formula, unpenalized.
    horizon : float, optional
        The time at which risks are evaluated and reported, in the unit of the durations. By default it is a round
        number near their median.
    max_points : int, optional
        Makes a scorecard, on which each band of a column gives an integer from 0 to this many points.
    min_band_share : float, default=0.02
        For a scorecard, as in `ScorecardClassifier`.
    pos_label : optional
        The value that marks an event, if it is not 1 or True.
    dictionary, max_features, knots, allow, selection, cv, n_jobs, random_state
        As in `AdaptiveClassifier`.

    Attributes
    ----------
    formula_ : Formula
        The whole model.
    horizon_ : float
    baseline_survival_ : Series
        By time, the survival of a row whose log relative hazard is 0. That is a row with the mean score, or on a
        scorecard one with 0 points.
    performance_ : SurvivalPerformance
        The ``concordance``, and at the horizon the ``auc``, ``brier`` and other metrics, estimated for new rows and
        corrected for the optimism of tuning, with 95% confidence intervals.
    frontier_ : DataFrame
        A row for each size of formula: ``n_terms``, ``size``, ``n_features``, the held-out ``loss`` with its
        ``standard_error``, and whether it was ``chosen``.
    table_, risks_ : DataFrame or None
        For a scorecard, as in `ScorecardClassifier`. ``risk`` is the predicted risk at the horizon, and ``rate`` the
        Kaplan-Meier estimate.
    terms_, selected_features_, stability_, dictionary_, alpha_, gap_, cv_results_, coef_path_, left_out_, notes_
        As in `AdaptiveClassifier`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = pd.DataFrame({"age": rng.uniform(40, 80, 500), "height": rng.normal(170, 9, 500)})
    >>> years = rng.exponential(np.exp(6 - X["age"] / 15))
    >>> y = pd.DataFrame({"death": years < 10, "years": years.clip(max=10)})
    >>> model = AdaptiveSurvival(horizon=5).fit(X, y)
    >>> model.selected_features_, model.predict_risk(X[:3], [1, 5]).shape
    (['age'], (3, 2))
    """

    def __init__(
        self,
        max_terms: int | Literal["auto"] | None = "auto",
        monotone: Mapping[Name, int] | None = None,
        keep: Collection[Name] | None = None,
        *,
        horizon: float | None = None,
        max_points: int | None = None,
        pos_label: object = None,
        dictionary: Literal["auto", "linear", "additive", "pairwise"] = "auto",
        max_features: int | None = None,
        knots: Mapping[Name, Collection[object]] | None = None,
        allow: Collection[str] | None = None,
        selection: Method = "cv",
        cv: Folds = 5,
        n_jobs: int | None = -1,
        random_state: Seed = 0,
        min_band_share: float = 0.02,
    ) -> None:
        self.max_terms = max_terms
        self.monotone = monotone
        self.keep = keep
        self.horizon = horizon
        self.max_points = max_points
        self.pos_label = pos_label
        self.dictionary = dictionary
        self.max_features = max_features
        self.knots = knots
        self.allow = allow
        self.selection = selection
        self.cv = cv
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.min_band_share = min_band_share

    def _check_options(self) -> None:
        require_choice("dictionary", self.dictionary, ("auto", "linear", "additive", "pairwise"))
        require_number("horizon", self.horizon, positive=True, optional=True)
        require_count("max_points", self.max_points, optional=True)
        require_band_share(self.min_band_share)
        if (self.max_points or 0) > MOST_POINTS:
            raise ValueError(f"max_points is {self.max_points!r}, beyond the limit of {MOST_POINTS:,}.")
        if self.max_points and (self.max_terms is None or self.dictionary == "pairwise"):
            raise ValueError(
                "max_points cannot be combined with max_terms=None or dictionary='pairwise': a scorecard has few terms "
                "and no interactions."
            )
        super()._check_options()

    def _options(self, given: Given) -> "Options":
        from marginwise.learning.data.options import PointScale

        scale = PointScale(self.max_points, min_band_share=self.min_band_share) if self.max_points else None
        return replace(super()._options(given), dictionary=self.dictionary, scale=scale)

    def _checked_y(self, y: ArrayLike, n_rows: int) -> Labels:
        return survival_target(y, n_rows, self.pos_label)

    def fit(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Values | None = None,
        by: By | None = None,
        weight_kind: WeightKind = "auto",
    ) -> Self:
        """Fit on a data frame or an array. See `AdaptiveClassifier.fit`: ``time`` is when each follow-up began."""
        self._adopt_findings(self._fit(Arguments(X, y, sample_weight, groups, time, by), weight_kind))
        return self

    def _task(self, arguments: Arguments, weight_kind: WeightKind) -> Task:
        from marginwise.learning.assess.survival import SurvivalAssessor
        from marginwise.learning.targets.survival import SurvivalTarget

        header, frame = Header.of(arguments.X)
        given = Given.of(frame, self._checked_y(arguments.y, len(frame)), arguments, weight_kind)
        event, duration = two_parts(arguments.y)
        _refuse_target_as_input(frame, event, duration)
        self._require_learnable(given.rows, str(event.name))
        target = SurvivalTarget(str(event.name), str(duration.name), self.horizon and float(self.horizon))
        marks_an_event = 1 if self.pos_label is None else self.pos_label

        def read_targets(block: Arguments) -> Labels:
            """A block may have no event."""
            event, duration = two_parts(block.y)
            return survival_target(pd.concat([event == marks_an_event, duration], axis=1), len(event))

        return Task(given, given.examples(header), target, self._options(given), SurvivalAssessor(), read_targets)

    def _adopt_findings(self, findings: "SurvivalFindings") -> None:
        self._observe(findings.table, findings.rows)
        self.performance_: SurvivalPerformance = findings.performance

    def _require_learnable(self, rows: Rows, name: str) -> None:
        y = rows.y[rows.weights > 0]
        require_events(y, name)
        if self.horizon is not None:
            require_followed_up(y, self.horizon)
            if self.horizon < y["time"][y["event"]].min():
                raise ValueError(
                    f"The horizon {self.horizon:g} is before the first event. Give it in the same unit as the "
                    "durations."
                )

    def _observe(self, table: Floats, rows: Rows) -> None:
        """Keep what a card shows of its training rows, whose inputs ``table`` holds."""

        def risk_of(members: Mask) -> float:
            y, weights = rows.take(np.flatnonzero(members))
            survival = KaplanMeier(y["time"], weights, y["event"]).at(np.array([self.horizon_])).item()
            return 1 - survival if y["time"].max() >= self.horizon_ or not survival else np.nan

        self.table_: pd.DataFrame | None = None
        self.risks_: pd.DataFrame | None = None
        if self.formula_.is_card:
            card = Card(self.formula_)
            self.table_, self.risks_ = card.tables_with(*card.observe_rates(table, rows.weights, risk_of))

    @property
    def _link(self) -> Hazards:
        assert isinstance(self.formula_.link, Hazards)
        return self.formula_.link

    @property
    def horizon_(self) -> float:
        return self._link.horizon

    @property
    def baseline_survival_(self) -> pd.Series:
        return pd.Series(self._link.survival, pd.Index(self._link.times, name=self._link.duration), name="survival")

    def predict(self, X: Table) -> Floats:
        """Each row's log relative hazard (the linear predictor). Higher values mean higher risk."""
        return self._fitted_formula().predict(X)

    def predict_risk(self, X: Table, times: ArrayLike | None = None) -> Floats:
        """The probability of the event by each of the ``times`` (by default the horizon), (n_samples, n_times)."""
        return self._fitted_formula().predict_risk(X, times)

    @lazy_on_dask
    def points(self, X: Table) -> Ints:
        """Each row's total points, if the model is a scorecard."""
        if not self._fitted_formula().is_card:
            raise ValueError("Only a scorecard has points. Fit one with max_points.")
        return self.formula_.scores(X).to_numpy()[:, 0].astype(np.int64)

    def formula(self, digits: int = 6) -> str:
        """The whole model as text: its terms or its scorecard, and the baseline survival."""
        require_count("digits", digits, 3)
        formula = self._fitted_formula()
        return card_text(formula, digits, self.table_, self.risks_) if formula.is_card else formula.text(digits)

    def evaluate(
        self,
        X: Table,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        *,
        time: Values | None = None,
        by: By | None = None,
        weight_kind: WeightKind = "auto",
        horizon: float | None = None,
    ) -> SurvivalPerformance:
        """Evaluate the model on new rows, at its own horizon or another. The rest is as in `fit`."""
        formula = self._fitted_formula()
        require_number("horizon", horizon, positive=True, optional=True)
        # The check of proportional hazards is made for each input, so those are the outputs here.
        table, arguments = outputs_of(formula, Arguments(X, y, sample_weight, groups, time, by), lambda table: table)
        given = new_rows.given_rows(arguments, self._checked_y(arguments.y, len(table)), weight_kind)
        table, horizon = given.observations.repeat(table), float(horizon or self.horizon_)
        counted = given.rows.y[given.rows.weights > 0]
        if not counted["event"].any():
            raise ValueError("These rows have no events, so the model cannot be evaluated on them.")
        require_followed_up(counted, horizon)
        rows = survival_rows(formula, table, given.rows, unit_numbers(given.groups, len(table)), horizon)
        rows = replace(rows, contributions=contributions_of(formula, table))
        return survival_performance(rows, horizon, given.subgroups, new_rows.periods_of(given))

    def score(self, X: Table, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """Harrell's concordance index."""
        require_aligned(X, y=y, sample_weight=sample_weight)
        scores = self.predict(X)
        truth, weights = self._checked_y(y, scores.size), sample_weights(sample_weight, scores.size)
        rows = SurvivalRows(truth["event"], truth["time"], scores, scores, weights, np.arange(scores.size))
        return Concordance(rows).harrell().value

    def monitor(
        self, X: Table, *, sample_weight: ArrayLike | None = None, weight_kind: WeightKind = "auto"
    ) -> pd.DataFrame:
        """Check new rows for drift, as `AdaptiveClassifier.monitor` does without labels."""
        return new_rows.drift_of(self._fitted_formula(), self.baseline_, Arguments(X, None, sample_weight), weight_kind)

    def _pin(self, arguments: Arguments) -> Arguments:
        self.set_params(horizon=self.horizon_)
        return super()._pin(arguments)

    def _at_rate(self, table: Floats, weights: Floats, rate: object) -> tuple[Formula, str]:
        from marginwise.learning.revise.levels import with_mean

        def risks(link: Hazards, scores: Floats) -> Floats:
            return link.risks(link.predictions(scores), link.horizon)[:, 0]

        risk = checked_rate(rate, 0, 1, "the risk by the horizon, between 0 and 1")
        formula = with_mean(self.formula_, table, weights, risk, risks)
        return formula, f"Recalibrated to a mean risk of {100 * risk:.4g}% at time {self.horizon_:g}."

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _refuse_target_as_input(frame: pd.DataFrame, *parts: pd.Series) -> None:
    for part in parts:
        if part.name in frame and np.array_equal(frame[part.name].to_numpy(), part.to_numpy()):
            raise ValueError(f"X has the column {part.name!r}, which is part of the target. Drop it from X.")

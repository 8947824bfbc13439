"""`Formula`: everything that it takes to go from a row to a decision."""

from collections.abc import Mapping
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.decisions.rules import Decision
from marginwise.formula.card_text import card_text
from marginwise.formula.effects import combination_effects, combination_values, shown_effects, value_index, values_of
from marginwise.formula.encoded import EncodedFormula
from marginwise.formula.links import Hazards, NumericLink
from marginwise.formula.text import formula_text
from marginwise.support.arrays import Floats, Labels, Table
from marginwise.support.checks import require_count
from marginwise.tables.columns import Column
from marginwise.tables.dask_frames import lazy_on_dask
from marginwise.tables.exposures import read_exposures
from marginwise.tables.frames import encode
from marginwise.tables.single_row import encode_row
from marginwise.tables.surprises import warn_of_surprises

Rows: TypeAlias = Table | Mapping[str, object]


class Formula(EncodedFormula):
    """A fitted model: ``link(intercepts + terms @ coefficients)``, and the rule that decides from that.

    It is immutable. ``print(formula)`` shows it in full. Its methods take a data frame that has at least the
    ``inputs``, one such row as a dict, or an array with all the columns of training.

    Attributes
    ----------
    classes : ndarray
        Empty for a regression. Its link is then a `NumericLink`, and its rule has nothing to decide.
    header : Header
        The ``names`` of all the columns of training.
    inputs : tuple of Column
        The columns that it uses, with their types.
    profiles : tuple of Profile
        One for each input.
    terms : tuple of Term
    coefficients : ndarray of shape (n_terms, n_scores)
    intercepts : ndarray of shape (n_scores,)
    link : Logit, Points, Softmax, Ordinal, Margins, Identity, Log or Hazards
    rule : Rule
        The ``costs``, and the ``threshold`` of doubt above which a row is rejected.
    margin_rule : MarginRule or None
        If the scores were trained to reject, this says which rows they reject. With no probabilities, it
        also gives the label.
    adverse : int or None
        With two classes, the index of the adverse class, for which reason codes are given.
    typical_rows : tuple of two tuples, or None
        For each of two classes, the inputs' typical values in the half of the training rows that are most likely to be
        in it.

    Examples
    --------
    >>> from marginwise import AdaptiveClassifier
    >>> table = pd.DataFrame({"smoker": ["no", "yes"] * 100})
    >>> formula = AdaptiveClassifier().fit(table, ["well", "ill"] * 100).formula_
    >>> len(formula.terms), formula.predict(table[:2]).tolist()
    (1, ['well', 'ill'])
    """

    def __repr__(self) -> str:
        return f"<Formula: {len(self.terms)} terms in {len(self.inputs)} columns>"

    def __str__(self) -> str:
        return self.text()

    def text(self, digits: int = 6) -> str:
        """The whole model, from the columns to the decision. ``digits`` is the precision of its numbers."""
        require_count("digits", digits, 3)
        return card_text(self, digits) if self.is_card else formula_text(self, digits)

    def term_table(self) -> pd.DataFrame:
        """A row for each term, the most important first.  ``importance`` is coefficient times standard deviation."""
        names = ["coefficient"] if self.intercepts.size == 1 else [f"coefficient[{name}]" for name in self.score_names]
        table = {
            "term": [term.name for term in self.terms],
            **dict(zip(names, self.coefficients.T, strict=True)),
            "importance": np.linalg.norm(self.coefficients, axis=1) * [term.deviation for term in self.terms],
            "columns": [term.columns for term in self.terms],
            "rows": pd.array([term.rows for term in self.terms], dtype="Int64"),
        }
        return pd.DataFrame(table).sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    @lazy_on_dask
    def scores(self, X: Rows) -> pd.DataFrame:
        """The sums of the terms, one column for each score."""
        return pd.DataFrame(self.scores_of(self.read(X)).T, _row_index(X), self.score_names)

    @lazy_on_dask
    def predict_log_proba(self, X: Rows) -> Floats:
        """The logarithms of `predict_proba`."""
        return self.link.log_proba(self.scores_of(self.read(X))).T

    @lazy_on_dask
    def predict_proba(self, X: Rows) -> Floats:
        """Class probabilities, (n_samples, n_classes)."""
        return np.exp(self.predict_log_proba(X))

    @lazy_on_dask
    def decide(self, X: Rows) -> Decision:
        """For each row: the ``label``, whether it is ``rejected`` or ``unusual``, and the label's ``expected_cost``."""
        return self.outcome_of(self.read(X)).decision

    @lazy_on_dask
    def predict(self, X: Rows, *, exposure: ArrayLike | str | None = None) -> Labels:
        """The predicted value, or the class of least expected cost. It never abstains.

        A rate is multiplied by any ``exposure``: a number for each row or for all, or the name of a column.
        """
        predictions = self.decide(X).label
        if exposure is None:
            return predictions
        self.check_request(exposure=exposure)
        if isinstance(X, Mapping):
            X = pd.DataFrame([X])
        return np.asarray(predictions * read_exposures(exposure, X, predictions.size))

    @lazy_on_dask
    def predict_risk(self, X: Rows, times: ArrayLike | None = None) -> Floats:
        """The probability of the event by each of the ``times`` (by default the horizon), (n_samples, n_times)."""
        self.check_request(times=())
        assert isinstance(self.link, Hazards)
        return self.link.risks(self.predict(X), self.link.horizon if times is None else times)

    def check_request(self, *, coverage: object = None, exposure: object = None, times: object = None) -> None:
        """Raise a ValueError for any given argument that does not apply to this kind of model."""
        if coverage is not None and getattr(self.link, "intervals", None) is None:
            raise ValueError("Only the formula of an AdaptiveRegressor has prediction intervals.")
        if exposure is not None and self.exposure is None:
            raise ValueError("This model was fitted without an exposure, so it does not accept one.")
        if times is not None and not isinstance(self.link, Hazards):
            raise ValueError("Only the formula of an AdaptiveSurvival predicts the risk by a given time.")

    @lazy_on_dask
    def predict_interval(self, X: Rows, coverage: float = 0.9, *, exposure: ArrayLike | str | None = None) -> Floats:
        """The lower and upper bounds of prediction intervals with this ``coverage``, (n_samples, 2).

        They come from the residuals of held-out training rows with a similar prediction. With too few of those for
        the ``coverage``, the bounds are infinite.
        """
        return self.intervals_around(self.predict(X, exposure=exposure), coverage)

    def intervals_around(self, predictions: Floats, coverage: float) -> Floats:
        """`predict_interval`, for predictions that have been made."""
        self.check_request(coverage=coverage)
        assert isinstance(self.link, NumericLink)
        return self.link.around(predictions, coverage)

    @lazy_on_dask
    def explain(self, X: Rows, *, centered: bool = False) -> pd.DataFrame:
        """Each input's contribution to each row's score, and last the ``(intercept)``.

        They add up to `scores`; a product or a ratio is split equally between its two columns. With several scores,
        the result's columns are (score, column). With ``centered``, contributions are measured from the average
        training row, and the intercept is that row's score. Under the log link they add up to the prediction's
        logarithm. Under the identity they add up to the prediction before any floor at 0.
        """
        shares = self.shares_of(self.read(X), centered=centered)
        intercepts = self.intercepts + self._term_means @ self.coefficients if centered else self.intercepts
        values = np.dstack([shares, np.broadcast_to(intercepts, shares.shape[:2])]).reshape(len(shares), -1)
        header = pd.Index([*self.input_names, "(intercept)"])
        if len(self.score_names) > 1:
            header = pd.MultiIndex.from_product([self.score_names, header], names=["score", "column"])
        return pd.DataFrame(values, _row_index(X), header)

    def effects(self, column: str) -> pd.DataFrame:
        """An input's average effect on each score: its partial dependence, less the mean score of the training rows.

        The rows are its levels, or values between which the effect is linear or nearly so. Under the log link it is
        the logarithm of a factor. ``column`` may also name a ratio, a sum or a difference, such as "debt / income".
        """
        combinations = {combination.name: combination for combination in self.combinations}
        read: Column
        if column in self.input_names:
            at = self.input_names.index(column)
            read, values = self.inputs[at], values_of(self, at)
            effects = shown_effects(self, at, values)
        elif column in combinations:
            read, values = combinations[column], combination_values(self, combinations[column])
            effects = combination_effects(self, combinations[column], values)
        else:
            raise ValueError(f"The model does not use the column {column!r}.")
        return pd.DataFrame(effects, value_index(read, values), self.score_names)

    def read(self, X: Rows) -> Floats:
        """The inputs as an encoded table (rows, inputs), with one warning for values that training never saw."""
        if isinstance(X, Mapping):
            table = encode_row(X, self.inputs)
        else:
            table = encode(self.header.match(X, self.input_names), self.inputs)
        if not self.is_bare_margin:
            warn_of_surprises(table, self.inputs)
        return table


def _row_index(X: Rows) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None

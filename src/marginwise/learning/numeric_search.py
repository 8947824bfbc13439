"""The search for a numeric target, whose ``labels`` are standardized."""

import numpy as np

from marginwise.learning import defaults
from marginwise.learning.dictionary import Fit
from marginwise.learning.numeric import UNCALIBRATED
from marginwise.learning.objectives import Setting
from marginwise.learning.options import NumericOptions
from marginwise.learning.reference import Model
from marginwise.learning.responses import AnyScheme, responses
from marginwise.learning.search import Search
from marginwise.selection.ledger import Ledger
from marginwise.selection.plans import Plan
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.tables.columns import Column


class NumericSearch(Search):
    options: NumericOptions

    def __init__(self, table: Floats, columns: list[Column], y: Floats, plan: Plan, options: NumericOptions) -> None:
        scheme = self.scheme = options.scheme
        labels = scheme.standardized(y)
        self.present = np.zeros(0, dtype=np.bool_)
        pulls = responses(scheme, labels, plan.weights)[0]
        self._pulls = pulls - np.average(pulls, weights=plan.weights)
        self.slope_deviation = float(np.average(self._pulls**2, weights=plan.weights) ** 0.5)
        super().__init__(table, columns, labels, plan, options)

    def _schemes(self) -> list[AnyScheme]:
        return [self.scheme]

    def _setting(self, scheme: AnyScheme) -> Setting:
        # A fit that will not be shortened must stay sparse, and the simplex has no ridge.
        has_ridge = self.options.max_terms is not None and not self.scheme.has_kink
        ridge = defaults.ridge(len(self.table.columns), self.n_rows) if has_ridge else defaults.SLIGHT_RIDGE
        return Setting(self.scheme.loss, scheme, ridge=ridge, is_softened=self.scheme.has_kink)

    def empty_model(self, weights: Floats) -> Model:
        fit = Fit(np.empty((0, 2), np.int64), np.empty((0, 1)), self._constants(weights))
        return Model([fit], self.scheme, UNCALIBRATED, self.present)

    def losses(self, predictions: Floats, rows: Ints, rejected: Mask | None = None) -> dict[str, Floats]:
        residuals = self.labels[rows, None] - predictions[0]
        return {"loss": self.scheme.row_losses(residuals), "squared": residuals**2, "absolute": np.abs(residuals)}

    def _constants(self, weights: Floats) -> Floats:
        return np.array([self.scheme.best_constant(self.labels, weights)])

    def _chance(self, predictions: Floats, rows: Ints) -> Floats:
        return np.asarray(-self._pulls[rows, None] * (predictions[0] - self._overall))

    def noise_variance(self, loss: float) -> float:
        return max(self.scheme.noise_variance(loss), defaults.LEAST_NOISE_VARIANCE)

    def price_of_a_term(self, loss: float) -> float:
        is_capped = isinstance(self.options.max_terms, int)
        return defaults.price_of_a_numeric_term(self.noise_variance(loss), self.n_rows, is_capped=is_capped)

    def decimals(self) -> int:
        """As many as for log-odds, if the noise's standard deviation is from 1 to 10."""
        noise = self.scheme.scale * self.noise_variance(self.ledger.mean("loss")[self.choice]) ** 0.5
        return super().decimals() - int(np.floor(np.log10(noise)))

    def candidate_measures(self) -> dict[str, Floats]:
        measures = self.size_measures(self.ledger)
        return {name if name == "standard_error" else f"held_out_{name}": own for name, own in measures.items()}

    def size_measures(self, ledger: Ledger) -> dict[str, Floats]:
        """The loss is a share of that of the best constant."""
        unit = max(self.ledger.mean("loss")[0], 1e-300)
        return {
            "loss": ledger.mean("loss") / unit,
            "standard_error": ledger.standard_error("loss") / unit,
            "rmse": self.scheme.scale * np.sqrt(ledger.mean("squared")),
            "mae": self.scheme.scale * ledger.mean("absolute"),
        }

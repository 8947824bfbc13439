"""What there is to say about an `AdaptiveRegressor`."""

from typing import Any

from marginwise.metrics.regression import RegressionPerformance
from marginwise.plots import PredictionDisplay
from marginwise.report.headline import Headline, opening, tile
from marginwise.report.measures import STYLES, value_text
from marginwise.report.summary import Picture, Summary, size_and_shape, why_empty

_INTERVALS = (
    "The 90% prediction intervals come from the errors on held-out rows with a similar prediction. On average they "
    "cover about 90% of rows like the training rows. That is not guaranteed, and does not apply to any single row."
)


class NumberSummary(Summary[RegressionPerformance]):
    def what_it_is(self) -> str:
        model, link = self.model, self.model.formula_.link
        subject = f"the {link.statistic} of {link.target}"
        if not model.selected_features_:
            return why_empty(model, f"for {subject}") + " The model predicts the same value for every row."
        link_note = " It has the log link, so each term multiplies the prediction." if model.link_ == "log" else ""
        return f"This model predicts {subject} with {size_and_shape(model)}{link_note}"

    def headline(self, test: RegressionPerformance | None) -> Headline:
        model = self.model
        performance = test or model.performance_
        where = opening(test, performance.periods)
        if model.loss == "quantile":
            below, asked = value_text("below", performance.below.value), f"{100 * model.quantile:g}%"
            sentence = f"{where} {below} of the targets are at or below the prediction, where {asked} were asked for."
        else:
            sentence = f"{where} its mean absolute error is {value_text('mae', performance.mae.value)}"
            explained = f", and it explains {max(performance.r2.value, 0.0):.0%} of the variance"
            sentence += f"{explained if performance.r2.is_defined else ''}."
        tiles = [tile(name, getattr(performance, name), STYLES[name].title) for name in self.measure_names(performance)]
        return Headline([sentence], tiles)

    def breakdown_names(self, performance: RegressionPerformance) -> list[str]:
        names = ["pinball", "below", "mae"] if self.model.loss == "quantile" else ["rmse", "mae", "r2"]
        return [*names, "coverage"]

    def measure_names(self, performance: RegressionPerformance) -> list[str]:
        """The held-out rows set the intervals, so their overall coverage says nothing."""
        is_held_out = performance is self.model.performance_
        return [name for name in self.breakdown_names(performance) if name != "coverage" or not is_held_out]

    def pictures(self, performance: RegressionPerformance) -> list[Picture]:
        caption = "Rows in bands of their prediction. A predicted mean is calibrated where it lies on the dashed line."
        display = PredictionDisplay(performance, self.model.formula_.link.target)
        return [Picture("Observed against predicted", caption, display)]

    def own_data(self) -> dict[str, Any]:
        return {"predicts": self.model.formula_.link.statistic, "link": self.model.link_}

    def measure_note(self, performance: RegressionPerformance) -> str:
        return _INTERVALS

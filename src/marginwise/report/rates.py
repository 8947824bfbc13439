"""What there is to say about a regressor with the Poisson, gamma or Tweedie loss."""

from typing import Any, ClassVar

from marginwise.plots import LorenzDisplay, ObservedExpectedDisplay
from marginwise.report.grid import Cell, Grid, Table
from marginwise.report.headline import Headline, opening, tile
from marginwise.report.measures import CALIBRATION_CAPTION, amount_text, value_text
from marginwise.report.regression import NumberSummary
from marginwise.report.summary import Picture, size_and_shape
from marginwise.support.measure_names import RATE_MEASURES
from marginwise.support.text import percent


class RateSummary(NumberSummary):
    meanings: ClassVar = {"gini": "of the ordered Lorenz curve; 0 is chance"}

    @property
    def _loss(self) -> str:
        model = self.model
        return {"poisson": "Poisson", "gamma": "gamma"}.get(model.loss, f"Tweedie (power {model.variance_power:g})")

    def what_it_is(self) -> str:
        model, link = self.model, self.model.formula_.link
        if not model.selected_features_:
            return super().what_it_is()
        subject = f"{link.target} per unit of {link.exposure}" if link.exposure else f"the mean of {link.target}"
        effect = "the base rate by its relativity" if link.exposure else "the prediction by its factor"
        return f"This {self._loss} model predicts {subject} with {size_and_shape(model)} A term multiplies {effect}."

    def headline(self, test: Any) -> Headline:
        performance = test or self.model.performance_
        tiles = [
            tile("deviance_explained", performance.deviance_explained, "of the deviance explained"),
            tile("gini", performance.gini, "Gini index"),
            tile("observed_over_expected", performance.observed_over_expected, "observed / expected"),
            tile("deviance", performance.deviance, "mean deviance"),
        ]
        found = f"it explains {tiles[0].value} of the deviance, with a Gini index of {tiles[1].value}."
        if not performance.gini.is_defined:
            found = "the target is always 0, so there is nothing to rank."
        totals = f"The observed total is {tiles[2].value} times the expected one."
        return Headline([f"{opening(test, performance.periods)} {found}", totals], tiles)

    def breakdown_names(self, performance: Any) -> list[str]:
        return list(RATE_MEASURES)

    def measure_names(self, performance: Any) -> list[str]:
        return list(RATE_MEASURES)

    def measure_note(self, performance: Any) -> str:
        return f"The deviance is that of the {self._loss} loss."

    def checks(self, performance: Any) -> list[Table]:
        lines = []
        for number, band in enumerate(performance.bands.itertuples(), start=1):
            observed = Cell(amount_text(band.observed), f"{amount_text(band.low)} to {amount_text(band.high)}")
            ratio = value_text("observed_over_expected", band.observed / band.expected)
            share, expected = percent(band.exposure_share), amount_text(band.expected)
            lines.append([Cell(str(number)), Cell(share), Cell(expected), observed, Cell(ratio)])
        share = "Exposure" if self.model.formula_.exposure else "Rows"
        grid = Grid(["Band", share, "Expected", "Observed", "O/E"], lines)
        return [Table("Observed against expected, by band of the prediction", grid)]

    def pictures(self, performance: Any) -> list[Picture]:
        link = self.model.formula_.link
        lorenz, bands = (
            kind(performance, link.target, link.exposure) for kind in (LorenzDisplay, ObservedExpectedDisplay)
        )
        return [
            Picture("Lorenz curve", "The Gini index is twice the shaded area. The dashed line is chance.", lorenz),
            Picture(
                "Observed against expected",
                CALIBRATION_CAPTION,
                bands,
            ),
        ]

    def outcome_rows(self) -> list[tuple[str, str]]:
        bands, link = self.model.performance_.bands, self.model.formula_.link
        what = f"{link.target} per unit of {link.exposure}" if link.exposure else f"mean of {link.target}"
        return [(f"{what}, in held-out rows", amount_text(bands["exposure_share"] @ bands["observed"]))]

    def own_data(self) -> dict[str, Any]:
        model = self.model
        return super().own_data() | {"exposure": model.formula_.exposure, "power": model.variance_power}

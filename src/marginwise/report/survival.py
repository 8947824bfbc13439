"""What there is to say about an `AdaptiveSurvival`."""

from typing import Any, ClassVar

import pandas as pd

from marginwise.metrics.survival import SURVIVAL_MEASURES, SurvivalPerformance
from marginwise.metrics.survival.hazards import WHOLE_SCORE
from marginwise.plots import KaplanMeierDisplay, ProportionalHazardsDisplay, SurvivalCalibrationDisplay
from marginwise.plots.survival import group_name
from marginwise.report.grid import Cell, Grid, Table, paragraph
from marginwise.report.headline import Headline, opening, tile
from marginwise.report.measures import CALIBRATION_CAPTION, records
from marginwise.report.summary import Picture, Summary, columns_read, size_and_shape, why_empty
from marginwise.support.text import counted, number_text, percent

#: The table of risk groups has at most so many times.
_MOST_TIMES = 4
#: Of the tests of proportional hazards, together.
_LEVEL = 0.05
_HAZARDS_NOTE = (
    "A test on the Schoenfeld residuals. The trend is the change in the effect from the first event to the last, as a "
    "multiple of the model's effect, so -1 means that the effect about vanishes. With many events a small trend is "
    "significant."
)


def _hazards_grid(table: pd.DataFrame) -> Grid:
    lines = []
    for row in table.to_dict("records"):
        trend = Cell(f"{row['trend']:+.2f}", f"{row['trend_low']:+.2f} to {row['trend_high']:+.2f}")
        p_value = "<0.001" if row["p_value"] < 0.001 else f"{row['p_value']:.3f}"
        lines.append([Cell("the whole score" if row["column"] == WHOLE_SCORE else row["column"]), trend, Cell(p_value)])
    return Grid(["Input", "Trend", "p-value"], lines)


def _groups_grid(curves: pd.DataFrame) -> Grid:
    times = sorted(set(curves["time"]))
    shown = times[:: -(-(len(times) - 1) // _MOST_TIMES) or 1][1:]
    lines, n_groups = [], curves["group"].nunique()
    for number, (_, group) in enumerate(curves.groupby("group"), start=1):
        cells = {
            row["time"]: Cell(percent(row["survival"]), f"({row['n_at_risk']:,.0f})")
            for row in group.to_dict("records")
        }
        n_rows = Cell(f"{group['n_at_risk'].iloc[0]:,.0f}")
        lines.append([Cell(group_name(number, n_groups)), n_rows, *(cells.get(time, Cell("")) for time in shown)])
    return Grid(["Risk group", "Rows", *(f"At {number_text(time)}" for time in shown)], lines)


class SurvivalSummary(Summary[SurvivalPerformance]):
    meanings: ClassVar = {
        "auc": "at the horizon; 0.5 is chance",
        "brier": "at the horizon; lower is better",
        "observed_over_expected": "at the horizon; below 1, predictions are too high",
    }

    def _horizon(self, performance: SurvivalPerformance) -> str:
        return f"{self.model.formula_.link.duration} = {number_text(performance.horizon)}"

    def what_it_is(self) -> str:
        model, subject = self.model, f"the hazard of {self.model.formula_.link.target}"
        if not model.selected_features_:
            return why_empty(model, f"for {subject}") + " The model predicts the same risk for every row."
        if model.formula_.is_card:
            return (
                f"This scorecard predicts {subject} from the points of {columns_read(model)}. More points mean more "
                "risk."
            )
        return f"This proportional hazards model predicts {subject} with {size_and_shape(model)}"

    def headline(self, test: SurvivalPerformance | None) -> Headline:
        performance = test or self.model.performance_
        captions = {
            "concordance": "concordance",
            "auc": "AUC at the horizon",
            "observed_over_expected": "observed / expected",
            "calibration_slope": "calibration slope",
        }
        estimates = performance.estimates()
        tiles = [
            tile(name, estimates[name], caption) for name, caption in captions.items() if estimates[name].is_defined
        ]
        concordance = tile("concordance", performance.concordance, "").value
        sentences = [f"{opening(test, performance.periods)} its concordance is {concordance}."]
        if performance.observed_over_expected.is_defined:
            sentences.append(
                f"By the horizon, {self._horizon(performance)}, it predicts a mean risk of "
                f"{percent(performance.predicted)}, and the Kaplan-Meier estimate is {percent(performance.observed)}."
            )
        return Headline(sentences, tiles)

    def hints(self) -> list[str]:
        table = self.model.performance_.proportional_hazards
        if table is None:
            return []
        failed = table["column"][table["p_value"] < _LEVEL / len(table)].tolist()  # Bonferroni's correction
        if not failed:
            return []
        names = ", ".join(name for name in failed if name != WHOLE_SCORE) or "the score as a whole"
        return [
            f"Hazards are not proportional for {names}: the effect changes with time. Read a hazard ratio as an "
            "average over the follow-up, and check the calibration at each horizon that you use."
        ]

    def measure_names(self, performance: SurvivalPerformance) -> list[str]:
        return list(SURVIVAL_MEASURES)

    def breakdown_names(self, performance: SurvivalPerformance) -> list[str]:
        return ["predicted", "observed", "concordance", "observed_over_expected", "calibration_slope"]

    def breakdown_legend(self) -> str:
        return "Predicted is the mean risk by the horizon, and observed is the Kaplan-Meier estimate."

    def measure_note(self, performance: SurvivalPerformance) -> str:
        events = counted(performance.n_events, "event")
        return (
            f"The horizon is {self._horizon(performance)}. The evaluated rows have {events}. Censoring is assumed to "
            "be independent of the inputs and of the event."
        )

    def results(self, performance: SurvivalPerformance, title: str, *, is_brief: bool) -> list[str]:
        (table,) = super().results(performance, title, is_brief=is_brief)
        return [f"{table}\n{paragraph(self.measure_note(performance))}"]

    def checks(self, performance: SurvivalPerformance) -> list[Table]:
        tables = []
        if performance.curves is not None:
            note = "The Kaplan-Meier estimate, with the number at risk in brackets."
            tables.append(Table("Survival by group of predicted risk", _groups_grid(performance.curves), note))
        if performance.proportional_hazards is not None and self.model.selected_features_:
            tables.append(Table("Proportional hazards", _hazards_grid(performance.proportional_hazards), _HAZARDS_NOTE))
        return tables

    def pictures(self, performance: SurvivalPerformance) -> list[Picture]:
        duration, pictures = self.model.formula_.link.duration, []
        if performance.curves is not None:
            caption = "Kaplan-Meier estimates at round times, with 95% intervals. The dashed line is the horizon."
            pictures.append(Picture("Survival by risk group", caption, KaplanMeierDisplay(performance, duration)))
        if performance.calibration.size:
            display = SurvivalCalibrationDisplay(performance, duration)
            pictures.append(Picture("Calibration at the horizon", CALIBRATION_CAPTION, display))
        if performance.slopes_over_time.size and self.model.selected_features_:
            caption = (
                "If hazards are proportional, the 95% intervals cross the dashed line, which is the overall slope."
            )
            pictures.append(Picture("The score over time", caption, ProportionalHazardsDisplay(performance, duration)))
        return pictures

    def outcome_rows(self) -> list[tuple[str, str]]:
        performance, target = self.model.performance_, self.model.formula_.link.target
        rows = [("events", f"{performance.n_events:,} in {counted(performance.n_rows, 'held-out row')}")]
        if performance.observed_over_expected.is_defined:
            rows.append((f"risk of {target} by {self._horizon(performance)}", percent(performance.observed)))
        return rows

    def own_data(self) -> dict[str, Any]:
        model, link = self.model, self.model.formula_.link
        return {
            "horizon": link.horizon,
            "baseline_survival": [
                {"time": at, "survival": own} for at, own in zip(link.times, link.survival, strict=True)
            ],
            "risk_groups": records(model.performance_.curves),
            "card": records(model.table_),
            "risks": records(model.risks_),
        }

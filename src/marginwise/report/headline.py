"""The verdict on a model, in the terms of the job that it was given."""

from dataclasses import replace
from typing import Any, NamedTuple

from marginwise.estimators.formula_classifier import FormulaClassifier
from marginwise.formula import Points
from marginwise.metrics.curves import Curves
from marginwise.metrics.estimates import Estimate
from marginwise.metrics.performance import Performance
from marginwise.report.measures import cell, value_text
from marginwise.support.text import counted, percent

#: With a class rarer than this, the error says little: always predicting the other class does about as well.
_RARE = 0.2


class Tile(NamedTuple):
    value: str
    caption: str
    interval: str = ""  # a figure to compare with has none


class Headline(NamedTuple):
    sentences: list[str]
    tiles: list[Tile]


def tile(name: str, estimate: Estimate, caption: str) -> Tile:
    value, interval = cell(name, estimate)
    return Tile(value, caption, interval)


def _complement(share: Estimate) -> Estimate:
    return Estimate(1 - share.value, 1 - share.high, 1 - share.low)


def _auc_tiles(model: FormulaClassifier, performance: Performance) -> list[Tile]:
    if performance.auc is None or not performance.auc.is_defined:
        return []
    return [tile("auc", performance.auc, "AUC" if model.classes_.size == 2 else "mean AUC of the classes")]


def _of_error(model: FormulaClassifier, performance: Performance) -> Headline:
    error, baseline = percent(performance.error.value), percent(performance.baseline_error)
    return Headline(
        [f"it is wrong {error} of the time. Always predicting the majority class is wrong {baseline} of the time."],
        [tile("error", performance.error, "error"), Tile(baseline, "error of the majority class")],
    )


def _of_costs(model: FormulaClassifier, performance: Performance) -> Headline | None:
    baseline = performance.baseline_cost
    if baseline is None or (model.cost_matrix is None and model.reject_cost is None):
        return None
    cost, constant = value_text("cost", performance.cost.value), value_text("cost", baseline)
    sentence = f"it costs {cost} per row, against {constant} for the best constant decision."
    if model.cost_matrix is not None and performance.error.value > performance.baseline_error:
        sentence += " It accepts more low-cost errors to avoid the costly ones, so judge it by its cost."
    tiles = [tile("cost", performance.cost, "cost per row"), Tile(constant, "cost of the best constant decision")]
    return Headline([sentence], tiles)


def _of_rejection(model: FormulaClassifier, performance: Performance) -> Headline | None:
    rate, error = performance.reject_rate, performance.accepted_error
    if not rate.value:
        return None
    coverage = tile("reject_rate", _complement(rate), "of the rows decided")
    if not error.is_defined:
        return Headline(["it leaves every row undecided."], [coverage])
    sentence = (
        f"it decides {coverage.value} of the rows, and is wrong on {percent(error.value)} of those. Deciding every "
        f"row, it would be wrong on {percent(performance.error.value)}."
    )
    return Headline([sentence], [coverage, tile("accepted_error", error, "error on decided rows")])


def _of_operating_point(model: FormulaClassifier, performance: Performance) -> Headline | None:
    if not model.formula_.rule.is_operating_point or not performance.curves:
        return None
    estimates, positive = performance.estimates(), model.classes_[performance.curves[0].place]
    tiles = [tile(name, estimates[name], name) for name in ("sensitivity", "specificity")]
    return Headline(
        [f"its sensitivity for {positive} is {tiles[0].value}, and its specificity is {tiles[1].value}."], tiles
    )


def _for_other_class(curves: Curves) -> Curves:
    """Only its ranking."""
    return replace(curves, place=1 - curves.place, share=1 - curves.share, roc=1 - curves.roc[::-1, ::-1])


def _of_rare_class(model: FormulaClassifier, performance: Performance) -> Headline | None:
    if model.classes_.size != 2 or model.class_shares_.min() >= _RARE or not performance.curves:
        return None
    (curves,), auc = performance.curves, performance.estimates()["auc"]
    if curves.place != model.class_shares_.argmin():
        curves = _for_other_class(curves)
    rare, found = model.classes_[curves.place], percent(curves.gains()[0])
    sentence = (
        f"it ranks with an AUC of {value_text('auc', auc.value)}, where chance gives 0.5. Of the rows, "
        f"{percent(curves.share)} are {rare}, and the top decile of predicted probability holds {found} of them."
    )
    tiles = [*_auc_tiles(model, performance), Tile(found, f"of {rare} in the top decile")]
    if curves is performance.curves[0]:
        tiles.append(tile("average_precision", performance.estimates()["average_precision"], "average precision"))
    return Headline([sentence], tiles)


def _of_card(model: FormulaClassifier, performance: Performance) -> Headline | None:
    """A row is approved if it is predicted not to be of the adverse class."""
    formula, estimates = model.formula_, performance.estimates()
    if not isinstance(formula.link, Points) or not performance.curves or not formula.terms:
        return None
    gini, ks = tile("gini", estimates["gini"], "Gini"), tile("ks", estimates["ks"], "KS")
    sentences, tiles = [f"its Gini is {gini.value} and its KS statistic {ks.value}."], [gini, ks]
    positive, share = formula.link.positive, performance.curves[0].share
    adverse = positive if formula.adverse is None else formula.adverse
    flagged = share * estimates["sensitivity"].value + (1 - share) * (1 - estimates["specificity"].value)
    approved, precision = (1 - flagged, estimates["npv"]) if adverse == positive else (flagged, estimates["ppv"])
    if precision.is_defined:
        bad, good = model.classes_[[adverse, 1 - adverse]]
        bad_rate = tile("npv", _complement(precision), f"{bad} among those predicted {good}")
        overall = percent(share if adverse == positive else 1 - share)
        sentences.append(
            f"at its cut-off it predicts {good} for {percent(approved)} of the rows, and {bad_rate.value} of those are "
            f"{bad}, against {overall} of all rows."
        )
        tiles += [bad_rate, Tile(percent(approved), f"of the rows predicted {good}")]
    return Headline(sentences, tiles)


def opening(test: Any, periods: object) -> str:
    """Of the first sentence. ``periods`` are those of the model's own estimates."""
    if test:
        return f"On {counted(test.n_rows, 'test row')},"
    return "Estimated for new rows," if periods is None else "Validated on later rows,"


def headline(model: FormulaClassifier, test: Performance | None) -> Headline:
    performance = test or model.performance_
    asked_for = [job(model, performance) for job in (_of_card, _of_operating_point, _of_rejection, _of_costs)]
    parts = [part for part in asked_for if part]
    if not parts:
        parts = [_of_rare_class(model, performance) or _of_error(model, performance)]
    first, *others = [sentence for part in parts for sentence in part.sentences]
    start = opening(test, performance.periods)
    sentences = [f"{start} {first}", *(sentence[0].upper() + sentence[1:] for sentence in others)]
    tiles = [own for part in parts for own in part.tiles] + _auc_tiles(model, performance)
    return Headline(sentences, list(dict.fromkeys(tiles)))


def class_hint(model: FormulaClassifier) -> str | None:
    """Says so if the measures refer to the majority class by default."""
    shares = model.class_shares_
    if shares.size != 2 or model.pos_label is not None or shares[0] >= _RARE or model.performance_.auc is None:
        return None
    rare, common = model.classes_
    return (
        f"The score, sensitivity and precision refer to {common}, the majority class. To have them refer to {rare}, "
        "name it as the positive class (pos_label, or --positive)."
    )

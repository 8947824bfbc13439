"""Refusals of a file's target, which name the line at fault, and the order of its classes."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from marginwise.cli.names import class_place
from marginwise.estimators.regressor import AdaptiveRegressor
from marginwise.estimators.survival import AdaptiveSurvival
from marginwise.readers.labelled import Labelled
from marginwise.support.text import listing
from marginwise.tables.censored import survival_target
from marginwise.tables.exposures import rate_target, read_exposures
from marginwise.tables.follow_up import follow_up_column


def refuse_bad_rows(model: object, rows: Labelled) -> None:
    """The estimator would refuse them too, but it knows only their numbers among the rows that were kept."""
    if isinstance(model, AdaptiveSurvival):
        survival_target(rows.arguments()["y"], len(rows.y), model.pos_label, rows.place)
    elif isinstance(model, AdaptiveRegressor) and model.variance_power:
        exposures = read_exposures(rows.facts.exposure, None, len(rows.y), rows.place)
        rate_target(rows.y.to_numpy(), exposures, model.variance_power, rows.place)


def refuse_negative_target(rows: Labelled) -> None:
    if (rows.y < 0).any():
        row = int((rows.y < 0).argmax())
        raise ValueError(
            f"--link log needs a target that is never negative, but {rows.y.name!r} is {rows.y.iloc[row]:g} "
            f"{rows.place(row)}. Use --link identity, or --missing if that marks a missing value."
        )


def refuse_follow_up(rows: Labelled, allowed: Collection[str]) -> None:
    if name := follow_up_column(rows.X.drop(columns=list(allowed), errors="ignore"), rows.y):
        raise ValueError(
            f"{name!r} looks like the time to the event {rows.y.name!r} or to the end of follow-up. That is known only "
            f"afterwards, so it cannot be an input. For a survival model, use --duration {name!r}. Otherwise use "
            f"--drop {name!r}, or --allow {name!r} if it is known at the start."
        )


def as_ordered(y: pd.Series, typed: list[str]) -> pd.Series:
    """With its classes in the order in which they were typed, which must be all of them."""
    classes = np.unique(y)
    order = list(dict.fromkeys(classes.tolist()[class_place("--ordered", one, classes)] for one in typed))
    if unplaced := [name for name in classes.tolist() if name not in order]:
        raise ValueError(f"--ordered must list every class of {y.name!r}, and lacks {listing(unplaced)}.")
    return y.astype(pd.CategoricalDtype(order, ordered=True))

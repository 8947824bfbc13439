"""Carrying a search's own estimates over to a revised formula, for any kind of performance."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from marginwise.metrics.estimates import Estimate

#: These may be above 1. All other measures that are at most 1 are shares.
_UNBOUNDED = ("cost", "log_loss", "rmse", "mae", "pinball", "deviance", "observed_over_expected")
#: Intervals of the same measures on the same rows differ in width by less than this factor.
_LIKE_WIDTH = 1.1


def _anchored_estimate(name: str, new: Estimate, old: Estimate, recorded: Estimate) -> Estimate:
    """The estimate that was recorded, moved as far as the new formula's is from the old one's.

    Each side of its interval grows in proportion. A difference of widths could leave it none.
    """
    ends = np.array([[own.value, own.low, own.high] for own in (new, old, recorded)])
    if not np.isfinite(ends).all():
        return new
    value = new.value - old.value + recorded.value
    of_new, of_old, of_recorded = ends[:, 1:] - ends[:, :1]
    has_reach = of_old != 0
    low, high = value + np.where(
        has_reach, of_recorded * of_new / np.where(has_reach, of_old, 1.0), of_recorded + of_new
    )
    is_signed = name.startswith("calibration") or ends.min() < 0
    is_share = ends.max() <= 1 and not name.startswith(("calibration", *_UNBOUNDED))
    least, most = -np.inf if is_signed else 0.0, 1.0 if is_share else np.inf
    return Estimate(*np.clip([value, min(low, value), max(high, value)], least, most).tolist())


def _by_measure(*performances: Any) -> dict[str, list[Estimate]]:
    """For each measure that they all have, its estimate in each."""
    by_name = {field.name: [getattr(own, field.name) for own in performances] for field in fields(performances[0])}
    return {name: own for name, own in by_name.items() if all(isinstance(one, Estimate) for one in own)}


def anchored(new: Any, old: Any, recorded: Any) -> Any:
    """``new`` and ``old`` are of two formulas, measured alike. ``recorded`` is what is known of the old one."""
    return replace(
        new, **{name: _anchored_estimate(name, *own) for name, own in _by_measure(new, old, recorded).items()}
    )


def is_surer(new: Any, recorded: Any) -> bool:
    """Whether most of its intervals are narrower, as they are if only the fit was told of groups."""
    widths = [[one.high - one.low for one in own] for own in _by_measure(new, recorded).values()]
    return bool(np.mean([_LIKE_WIDTH * own < other for own, other in widths]) > 0.5)

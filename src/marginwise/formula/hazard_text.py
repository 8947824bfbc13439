"""The rest of a survival formula's text: from its score to the risk by a time."""

import numpy as np

from marginwise.formula.links import Hazards
from marginwise.support.text import number_text


def _survival_text(survival: float) -> str:
    return number_text(survival) if survival < 1e-4 else np.format_float_positional(survival, min_digits=3)


def baseline_lines(link: Hazards) -> list[str]:
    ratio = f"exp({number_text(link.per_point)} * total)" if link.per_point else f"exp({link.statistic})"
    times = [link.duration, *map(number_text, link.times)]
    survival = ["baseline survival", *map(_survival_text, link.survival)]
    marks = ["", *("  (the horizon)" if time == link.horizon else "" for time in link.times)]
    width = max(map(len, times))
    return [
        f"The risk of {link.target} by a given time is 1 - (baseline survival) ^ {ratio}:",
        *(f"  {time:>{width}}  {own}{mark}" for time, own, mark in zip(times, survival, marks, strict=True)),
        "Between these times, interpolate the log of the baseline survival linearly.",
    ]

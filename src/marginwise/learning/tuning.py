"""Every statistical constant of the fit, with its reason. Limits on time and memory stand where they are used.

They were chosen together on some thirty public tables and on known laws, never on a single table.
"""

import numpy as np

from marginwise.support.arrays import Floats
from marginwise.tables.disclosure import LEAST_ROWS

# The table

#: The most common levels that are kept of a category. A bin's number must fit in two bytes.
MOST_LEVELS = 60_000
#: With more columns than this, there is too little to choose knots on, and too much to choose from.
WIDE = 1000


def least_rows(n_rows: float) -> float:
    """That a term must rest on: ten from 200 rows on. Fewer say little, and may point to a person."""
    return max(min(LEAST_ROWS, n_rows / 10), min(2 * LEAST_ROWS, n_rows / 20))


def n_knots(n_rows: float) -> int:
    """The best number of pieces for a smooth effect grows about as the cube root of the rows. Knots move later."""
    return int(np.clip(0.9 * n_rows ** (1 / 3), 4, 24)) | 1  # An odd number has one at the median.


def n_bins(n_rows: float) -> int:
    """Enough that a bin's mean stands for its values, and that a large table shows its spikes."""
    return int(np.clip(n_rows / 10, 48, 250))


# The dictionary

#: With more values than this a number is continuous, and a category gets sets of levels in the order of their rates.
MANY_VALUES = 12
#: Levels in order are cut into at most this many groups.
N_GROUPS = 16
#: Over a narrower range than this ratio, a logarithm is a straight line, and a column has no natural zero.
LEAST_LOG_RANGE = 1.5
#: A ramp may go on beyond its column's outer knots if the rows between them keep this share of its variance.
LEAST_INNER_VARIANCE = 0.25
#: Combinations are screened among so many of the strongest columns, and each fit gets half as many of them.
COMBINED_COLUMNS = 12
#: Two columns are of like scale, for a sum or a difference, if their spreads differ by less than this ratio.
LIKE_SCALE = 2.0
#: A ramp of a sum or a difference may slope over this share of the rows. A longer one is just two lines.
MOST_SLOPED = 0.75

# Description length, in nats. A term's knots and levels take the logarithm of the number of ways to choose them.

#: A second column takes this many more, or a product would stand in for its two factors.
SECOND_COLUMN_NATS = 3.5
#: So does a jump in a continuous column, since most effects are smooth, and a jump is fragile.
JUMP_NATS = 6.0
#: A set of levels takes at most this many, or a category with thousands could never pay.
MOST_NATS = 25.0
#: The best of many alternatives looks good by chance, so each nat adds this share to a term's l1 penalty. It adds half
#: as much to its price in a short formula, whose target has no noise.
PER_NAT = 0.07

# The reference

#: A kept column pays this share of the penalty, which only keeps its coefficient finite where it separates the classes.
KEPT_PENALTY = 1e-3
#: The ridge as a share of the l1 penalty, on standardized terms. This much only makes the optimum unique.
SLIGHT_RIDGE = 0.05
#: Each alpha is this share of the last. Held-out loss is flat enough near its least for such steps.
ALPHA_RATIO = 0.75
#: Alphas as multiples of the slope of a term of pure noise: where those steps begin, and where they end at the latest.
FIRST_ALPHA, LAST_ALPHA = 4.0, 0.02


def chance_rows(n_rows: float) -> float:
    """A term on so few rows pays as if it had twice its variance. A bump on them is mostly chance."""
    return min(30.0, n_rows / 10)


def crowding(n_coefficients: float, n_rows: float) -> float:
    """From 0 with ample rows for each coefficient, to 1 with far too few."""
    root = np.sqrt(n_coefficients / n_rows)
    return float(root / (1 + root))


def relief(crowding: float) -> float:
    """A term's penalty is divided by one plus this times its strength at the last alpha, as in Taddy's gamma lasso.

    A plain lasso makes up for the shrinkage of strong terms with many weak ones, which a formula would then copy. On a
    crowded table, though, a term may look strong by chance.
    """
    return 0.6 * (1 - crowding)


def share_of_relief(n_terms: int) -> float:
    """A short fit has no such terms to lose. There the first to join, such as a line, would keep out a better one."""
    return n_terms**2 / (n_terms**2 + 60**2)


def column_relief(strengths: Floats) -> Floats:
    """What the penalty of all terms of a column is divided by, if its terms have so many times their penalty as slope.

    A strong column is likelier than a weak one to bend, and to be part of a product. This is the heredity principle.
    """
    return 1 + strengths / (strengths + 3)


def ridge(crowding: float) -> float:
    """On a crowded table the l1 penalty picks among similar columns by chance. A ridge averages over them."""
    return max(SLIGHT_RIDGE, 2 * crowding**2)


# Ties

#: To beat a simpler candidate, one must lead by this many standard errors of their paired held-out losses,
TIE_ERRORS = 0.5
#: ... and by this share of the loss too, which shortening would not keep. The same rule ends a path.
TIE_SHARE = 0.003
#: A path ends when so many alphas together have not beaten those before them. One alone may stall by chance.
PATIENCE = 2
#: A path that is behind is given up if so many times their gain would not bring it level.
GAINS_TO_CATCH_UP = 1.0
#: In standard errors, what a test must reach where the best of many candidates takes it.
SIGNAL = 3.0


def signal_level(n_rows: float) -> float:
    """How often pure noise may pass the second test. Only on a small table can a signal that matters be so weak."""
    return float(np.clip(12 / n_rows, 0.01, 0.12))


# Shortening. Costs are in mentions of a column.

#: With ``max_terms="auto"``, the largest size for each class after the first.
MOST_SIZE = 50
#: What each new pair of columns costs, and so does a form that is harder to read than a plain ramp.
FORM_COST = 1.0
#: Terms that share a column and are more correlated than this would cancel.
MOST_CORRELATION = 0.9
#: The precision of a prior on each short coefficient: a standard deviation of 15, which only bounds separation.
SHORT_RIDGE = 1 / 15**2
#: For brevity's sake a mention must lower the log loss or the RMSE by this share, or by a sixth of it under a cap.
BREVITY = 0.0008
#: A lower held-out log loss makes terms no cheaper. It comes from a rare class, whose few rows say little.
LEAST_LOG_LOSS = 0.15
#: Nor does less noise than this share of a number's variance, or an exact law would get the largest size.
LEAST_NOISE_VARIANCE = 0.01
#: So many mixed rows are added, and they weigh as much as that many real ones, or a tenth of all if that is more.
MIXED_ROWS, MIXED_WEIGHT = 2000, 150


def price_of_a_mention(loss: float, by_chance: float, n_rows: float, *, is_capped: bool) -> float:
    """How much nearer the reference it must bring the formula: what chance would, and then the price of brevity."""
    return by_chance / n_rows + BREVITY / (6 if is_capped else 1) * loss


def share_at_stake(unexplained: float) -> float:
    """Of the empty model's deviance, what brevity is weighed against, if the reference leaves this share.

    Where events are rare, nearly all of it is noise that no model removes, and a large effect lowers it very little.
    """
    return float(np.sqrt(unexplained * min(unexplained, 1 - unexplained)))


def brevity_share(explained: float, n_rows: float) -> float:
    """Of that price of brevity, what is charged on so many rows if all terms explain this share of the loss.

    Where that is little, no term could pay in full. Only a tall table shows such weak terms surely enough to want them.
    """
    return float(min(max(explained / 0.2, 20_000 / n_rows), 1.0))


def mixed_share(crowding: float) -> float:
    """Of a mixed row's cells, those from other rows. The more crowded, the more formulas agree on the real rows."""
    return 0.2 * (1 + crowding)


def temperature(crowding: float) -> float:
    """What the reference's log-odds are divided by. Probabilities of about 0 and 1 say too little to choose terms."""
    return 1 + 3 * crowding


# Finishing

#: The rows' own loss counts only beyond this many times the score statistic that a right formula would have.
STEIN = 2.0
#: A formula is held near its shortened scores as if by this many rows' worth of squared loss.
ANCHOR_ROWS = 50.0
#: In the target's scale, the least noise that it reckons with. An exact law would get knots of many digits.
LEAST_NOISE = 1e-3
#: The rows' own targets are noisy, so on them a mention must gain so many nats more than its price.
OWN_NATS = 0.5
#: A knot that has moved to suit those rows gains by chance too: half a nat, like any free parameter,
RAMP_KNOT_NATS = 0.5
#: ... and more for a step in a continuous column, whose loss is rough in the place of its knot.
STEP_KNOT_NATS = 1.0
#: As a share of a mention's price, what rounding a knot may lose.
ROUNDING_LOSS = 0.1
#: Two classes share a term's coefficient only if theirs are this close, so that the curvature is alike for both.
MOST_TIED = 0.5

# Tall tables

#: The search gets a sample of so many rows, drawn for information. More would refine the terms by less than brevity
#: gives up, and all rows are asked afterwards for what it has missed.
SEARCH_ROWS = 40_000
#: So much of each row's chance is the same whatever its target, which bounds the weight that undoes the draw.
EVEN_SHARE = 0.25
#: Each rare value adds so many of its rows, which fix its effect to a tenth of the noise or so.
RARE_ROWS = 200
#: With fewer rows of a term than this, or than half of its own, the sample is drawn again.
ENOUGH_ROWS = 20
#: A term of few rows is also worth its place if it lowers their own loss by this share,
RARE_GAIN = 0.25
#: ... and such terms may take the size so far beyond its limit.
RARE_SIZE = 10
#: A fold's formula gets a term that all rows have found if its own rows speak for it by two standard errors.
FOLD_NATS = 2.0


def most_rare_rows(n_columns: int) -> float:
    """That all rare values together may add to the sample."""
    return min(10 * SEARCH_ROWS, 4e7 / max(n_columns, 1))


def chance_nats(description_lengths: Floats) -> Floats:
    """What a term must gain on all rows. On noise, the best of all terms then passes about once in a hundred fits."""
    return description_lengths + 5.0


# Losses

#: When fits are judged, no row's log loss or robust residual counts for more than this, so none decides a choice.
MOST_ROW_LOSS = 10.0
#: The test for signal counts a prediction's change of log probability up to this size.
MOST_LIFT = 2.0
#: The hinge ignores a class that never has the majority, so no class weighs less than this share of the heaviest.
LIGHTEST_CLASS = 0.35
#: In the target's scale: Huber's threshold, which is about one deviation of the noise under a good fit,
HUBER_THRESHOLD = 0.5
#: ... and the width over which a kink is rounded off for Newton's method.
KINK_WIDTH = 0.15


def wild_rows(n_rows: float, n_positive: int) -> float:
    """No amount may have more than one part in so many of the sum of squared pulls on a fit.

    Wang, Zheng, Zhou and Zhou's rule for Huber's threshold is the number of coefficients plus the log of the rows. It
    leaves light tails alone, and its bias vanishes as the rows grow.
    """
    return float(np.log(n_rows) + min(MOST_SIZE, n_positive / 100))


# Notes

#: A column all but gives the target if it alone errs on at most this share of the rows,
LEAK_ERROR = 0.035
#: ... and on at most this share of those that the majority class gets wrong.
LEAK_OF_MAJORITY_ERROR = 0.2
#: For a number, it leaves at most this share of the variance.
LEAK_VARIANCE = 0.01
#: The mean of a number is in the hands of a few rows if this share of them has half of the squared deviations.
FEW_ROWS = 0.002

# Intervals of effects

#: A confounder's effect may bend at these quantiles, and so may that of a chosen column at these.
CONTROL_KNOTS, SPLINE_KNOTS = (0.25, 0.5, 0.75), (1 / 3, 2 / 3)


def control_level(n_controls: int) -> float:
    """Each selection takes about two controls by chance. That costs little width, and a missed confounder is a bias."""
    return min(0.05, 2 / max(n_controls, 1))


def most_adjusted(n_rows: int) -> float:
    """The controls that one selection may take. With more, the maximum likelihood estimate is itself biased."""
    return min(n_rows / 20, 50)


# Revisions

#: How often independent rows may be taken for the training rows. Their estimates are then merely too cautious.
OVERLAP_LEVEL = 0.01
#: Rows have other targets than in the fit if a new intercept gains so many standard errors. It has then moved by
#: twice as many of its own.
OTHER_TARGETS = 1.75
#: A revision is judged on a sample of about so many rows, which has so many of each stratum, or all of its own.
REVISION_ROWS, REVISION_STRATUM = 20_000, 2000


def is_worth_anchoring(luck: float, n_rows: int) -> bool:
    """Unanchored estimates miss a small part of the search's ``luck``, which is in standard errors.

    On a few thousand rows that part still shows in the third decimal. On more, it would take a third of the time.
    """
    return luck > 2 or n_rows < 5000

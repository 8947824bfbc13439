"""What a credit analyst reads from a card's tables: weight of evidence, information value, and cut-offs."""

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints

#: A band with no rows of one class counts as having this many, so that its weight of evidence is finite.
_ADDED_ROWS = 0.5


def weight_of_evidence(bands: pd.DataFrame, positive_share: float, n_rows: float) -> pd.DataFrame:
    """The ``bands`` with their ``woe`` and their part of the ``iv``. Both are NaN where the rate is withheld."""
    positives, negatives = bands["share"] * bands["rate"], bands["share"] * (1 - bands["rate"])
    of_positives = positives.mask(positives == 0, _ADDED_ROWS / n_rows) / positive_share
    of_negatives = negatives.mask(negatives == 0, _ADDED_ROWS / n_rows) / (1 - positive_share)
    woe = np.log(of_negatives / of_positives)
    return bands.assign(woe=woe, iv=(of_negatives - of_positives) * woe)


def _ratios(parts: Floats, wholes: Floats | float) -> Floats:
    return np.divide(parts, wholes, out=np.full(parts.size, np.nan), where=wholes > 0).clip(0, 1)


def cutoff_table(totals: Ints, shares: Floats, positives: Floats, *, is_rising: bool) -> pd.DataFrame:
    """From the share of all rows that lie from each total up to the next, and the share that are positives there.

    The rows on the side of less risk are approved: from the cut-off up, or below it if the risk ``is_rising``.
    """
    below = np.cumsum([shares, positives], axis=1)
    (_, all_positives), below = below[:, -1], below[:, :-1]
    above = np.cumsum([shares[::-1], positives[::-1]], axis=1)[:, -2::-1] if totals.size > 1 else below
    (approved, missed), (declined, caught) = (below, above) if is_rising else (above, below)
    table = pd.DataFrame(
        {
            "cutoff": totals[1:],
            "approval_rate": approved,
            "bad_rate": _ratios(missed, approved),
            "sensitivity": _ratios(caught, all_positives),
            "specificity": _ratios(approved - missed, shares.sum() - all_positives),
        }
    )
    return table[(approved > 0) & (declined > 0)].reset_index(drop=True)


def cutoffs_of_risks(risks: pd.DataFrame, *, is_rising: bool) -> pd.DataFrame:
    """From a table of risks, and no more than it discloses: a withheld rate is taken to be that of its neighbour.

    Rows that had no labels count at their predicted risks.
    """
    known = risks["rate" if risks["rate"].notna().any() else "predicted"]
    shares, rates = risks["share"].to_numpy(), known.ffill().bfill().to_numpy()
    table = cutoff_table(risks["total"].to_numpy(), shares, shares * rates, is_rising=is_rising)
    shown = risks["total"][known.notna()]
    return table[table["cutoff"].between(shown.min(), shown.max(), inclusive="right")].reset_index(drop=True)

"""Which of the offers pay beside a formula's terms and beside each other: forward selection by score tests.

The slopes and variances are those of all rows. The sample only says how much of each term the others explain.
"""

from dataclasses import replace

import numpy as np

from marginwise.formula import Term
from marginwise.learning import tuning
from marginwise.learning.data.options import Options
from marginwise.learning.finish.drafts import Draft
from marginwise.learning.tall.offers import Offers, Prices
from marginwise.solvers.newton.losses import Expansion
from marginwise.solvers.newton.signs import Signs, usable_slopes
from marginwise.support.arrays import Floats, Ints, Mask, sum_by


def _have_room(terms: list[Term], offered: list[Term], is_cheap: Mask, options: Options, n_scores: int) -> Mask:
    """The user's limits hold for every term. That on the size is for brevity's sake, which a cheap term is spared."""
    kept, read = set(options.constraints.kept), {name for term in terms for name in term.columns}
    has_room = np.ones(len(offered), dtype=np.bool_)
    if options.max_features is not None:
        has_room &= [len((read | set(term.columns)) - kept) <= options.max_features for term in offered]
    if isinstance(options.max_terms, int):
        return has_room & (len(terms) < options.max_terms)
    room = len(kept) + tuning.MOST_SIZE * n_scores - sum(len(term.columns) for term in terms)
    return has_room & np.asarray(
        np.array([len(term.columns) for term in offered]) <= room + tuning.RARE_SIZE * is_cheap
    )


def _swept(gram: Floats, slopes: Floats, at: int) -> tuple[Floats, Floats]:
    """The same for what is left of every feature, once it has been regressed on this one."""
    if gram[at, at] <= 1e-14:
        return gram, slopes
    regression = gram[:, at] / gram[at, at]
    return gram - np.outer(regression, gram[at]), slopes - np.outer(regression, slopes[at])


def paying_offers(
    draft: Draft,
    slopes: Floats,
    offers: Offers,
    features: Floats,
    weights: Floats,
    prices: Prices,
    options: Options,
    n_scores: int,
) -> list[int]:
    """Their places, the best first.

    ``slopes`` are those of all rows in the draft's coefficients. ``features`` are the draft's and then the offers', on
    a sample with these curvatures as ``weights``.
    """
    evidence, n_own = offers.evidence, len(draft.coefs)
    means = features @ weights / weights.sum()
    centred = features[1:] - means[1:, None]
    gram = (centred * weights) @ centred.T / weights.sum()
    variances = gram.diagonal()[n_own - 1 :].copy()
    slopes = np.vstack([slopes[1:] - np.outer(means[1:n_own], slopes[0]), evidence.slopes.T])
    # A term that its constraint holds at 0 cannot make way for another.
    for at in np.flatnonzero(draft.coefs[1:].any(axis=1)).tolist():
        gram, slopes = _swept(gram, slopes, at)

    signs = Signs(*(ends[1:] for ends in replace(draft, terms=offers.terms).signs(options.constraints.monotone)))
    is_cheap = prices.of_a_row * evidence.reach < prices.of_a_mention
    taken: list[int] = []
    while True:
        # Of a term that the sample lacks, nothing is known to be explained.
        left = np.where(variances > 1e-14, gram.diagonal()[n_own - 1 :] / np.maximum(variances, 1e-14), 1.0)
        is_open = left > 1 - tuning.MOST_CORRELATION**2
        is_open[taken] = False
        terms = [*draft.terms, *(offers.terms[at] for at in taken)]
        is_open &= _have_room(terms, offers.terms, is_cheap, options, n_scores)
        left = np.maximum(left, 1e-9)
        own = evidence._replace(
            slopes=usable_slopes(signs, slopes[n_own - 1 :]).T,
            curvatures=left * evidence.curvatures,
            variances=left * evidence.variances,
        )
        merits = np.where(is_open, prices.merits(own), 0.0).astype(np.float32)
        if merits.max() <= 1:
            return taken
        taken.append(int(merits.argmax()))
        gram, slopes = _swept(gram, slopes, n_own - 1 + taken[-1])


def nats_by_blocks(values: Floats, features: Floats, expansion: Expansion, blocks: Ints) -> Floats:
    """For each term's ``values`` on a sample, half its score statistic, if only the ``blocks`` are independent.

    The ``features`` are those of the formula that has this ``expansion``.
    """
    weighted = features * expansion.own_curvature.sum(axis=0)
    regressions = np.linalg.lstsq(weighted @ features.T, weighted @ values.T, rcond=None)[0]
    nats = []
    for left in values - regressions.T @ features:
        sums = np.array([sum_by(blocks, left * own) for own in expansion.gradient])
        nats.append((sums.sum(axis=1) ** 2 / ((sums**2).sum(axis=1) + 1e-300)).max() / 2)
    return np.array(nats)

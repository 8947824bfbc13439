"""What the draws' formulas say of the rows that they have not seen."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.formula import Formula
from marginwise.learning.data.rows import Rows
from marginwise.learning.data.training import Training
from marginwise.learning.finish.formulas import Finished
from marginwise.learning.reference.candidates import Candidates
from marginwise.learning.targets.base import Predicted
from marginwise.selection.cv_scores import CvScores
from marginwise.selection.estimates import Rechoices
from marginwise.support.arrays import Floats, Ints, Mask
from marginwise.support.sampling import at_most
from marginwise.tables.subgroups import Subgroups, read_subgroups

#: Curves and tables of held-out rows use a sample of about this many.
_SAMPLE_ROWS = 100_000


class HeldOut(NamedTuple):
    """For some rows, the prediction of a formula that was fitted, calibrated and shortened without them."""

    places: Ints  # in the training table. A row comes once for each draw that holds it out,
    folds: Ints  # ... which is this one.
    units: Ints | None  # rows that share a number are not independent
    rows: Rows
    predictions: Floats  # (outputs, rows), as in `Predicted`
    rejected: Mask | None


@dataclass(frozen=True)
class Validation:
    """A finished formula, with all that the held-out rows say of it."""

    training: Training
    finished: Finished
    held_out: HeldOut
    scores: CvScores  # of the draws' formulas
    rechoices: Rechoices
    optimism: float  # the share of the held-out gain in loss that is the luck of the tuning
    periods: Subgroups | None  # of the held-out rows, if they are held out in time

    @property
    def subgroups(self) -> list[Subgroups]:
        """Of the held-out rows, by each column of ``by``."""
        examples = self.training.examples
        return [own.take(self.held_out.places) for own in read_subgroups(examples.by, examples.rows.weights)]


def fold_numbers(training: Training) -> Ints:
    """For each of the plan's held-out rows, its draw."""
    draws = training.plan.draws
    return np.repeat(np.arange(len(draws)), [draw.test.size for draw in draws])


def joined(parts: list[Predicted]) -> Predicted:
    """The rows of one part after another."""
    rejections = [part.rejected for part in parts if part.rejected is not None]
    values = np.concatenate([part.values for part in parts], axis=1)
    return Predicted(values, np.concatenate(rejections) if rejections else None)


def held_out_of(training: Training, predicted: Predicted) -> HeldOut:
    plan = training.plan
    kept = at_most(np.flatnonzero(plan.weights[plan.held_out] > 0), _SAMPLE_ROWS)
    places = plan.held_out[kept]
    is_repeated = np.bincount(places).max() > 1
    return HeldOut(
        places=places,
        folds=fold_numbers(training)[kept],
        units=plan.blocks[places] if training.has_units or is_repeated else None,
        rows=training.rows.take(places),
        predictions=predicted.values[:, kept, 0],
        rejected=None if predicted.rejected is None else predicted.rejected[kept, 0],
    )


def _rechoices(candidates: Candidates, finished: CvScores) -> Rechoices:
    """The correction for the tuning needs every candidate's losses.

    Only the chosen one was shortened, so the others are charged what shortening cost it.
    """
    sums, is_shortened = dict(candidates.scores.sums), np.arange(candidates.criterion.size) > 0
    for name in sums.keys() & {"error", "cost"}:
        surplus = finished.sums[name][:, 0] - sums[name][:, candidates.choice]
        sums[name] = sums[name] + np.outer(surplus, is_shortened)
    random_state = candidates.problem.options.random_state
    return Rechoices(replace(candidates.scores, sums=sums), candidates.choose_on, random_state)


def _optimism(candidates: Candidates, rechoices: Rechoices, finished: CvScores) -> float:
    """Luck is in proportion to the loss, and on a clean law the finished formula has far less than the reference."""
    choice, losses = candidates.choice, candidates.scores.mean("loss")
    excess = rechoices.optimism(choice) if choice else 0.0
    if not excess:
        return 0.0
    excess *= np.clip(finished.mean("loss").item() / losses[choice], 0.0, 1.0)
    return float(excess / max(losses[0] - losses[choice], excess))


def validate(candidates: Candidates, finished: Finished) -> Validation:
    training, target = candidates.problem.training, finished.frontier.path.target
    plan = training.plan

    def predictions(formulas: list[Formula]) -> Predicted:
        pairs = zip(formulas, plan.draws, strict=True)
        return joined([target.predicted_by(formula, training.inputs_of(formula, draw.test)) for formula, draw in pairs])

    predicted = predictions(finished.by_draw)
    scores = CvScores.of(plan, target.row_losses(predicted, training.rows.y[plan.held_out]))
    # The folds' class shares differ by chance, but the empty model ranks no row above another.
    if not finished.formula.terms and training.periods is None:
        predicted = predictions([finished.formula] * len(plan.draws))
    held_out, rechoices = held_out_of(training, predicted), _rechoices(candidates, scores)
    periods = None if training.periods is None else training.periods.take(held_out.places)
    optimism = _optimism(candidates, rechoices, scores)
    return Validation(training, finished, held_out, scores, rechoices, optimism, periods)

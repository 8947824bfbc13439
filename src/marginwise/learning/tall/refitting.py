"""A draft's coefficients on all rows: Newton's steps, with the slopes of all rows and the Hessian of the sample."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from marginwise.learning.data.tall import TallTable
from marginwise.learning.finish.drafts import Draft, Sample
from marginwise.learning.tall.passes import Sums, over_all_rows, sums_of
from marginwise.learning.targets.base import Target
from marginwise.solvers.newton.elastic_net import Iterate
from marginwise.solvers.newton.losses import Expansion
from marginwise.solvers.newton.ridge import minimise_with_ridge, newton_step
from marginwise.solvers.newton.signs import within
from marginwise.support.arrays import Floats, Mask
from marginwise.support.newton import Quadratic, newton

#: The sample's Hessian is so near that of all rows that a step leaves about this share of its gain for the next.
_LEFT_BY_A_STEP = 0.01
_MOST_HALVINGS = 12
#: An intercept that is no smooth optimum is interpolated between these shifts. The least keep it on a tie.
_SHIFTS = np.sort(np.outer([-1, 1], [1e-9, *0.4 ** np.arange(8)]), axis=None)


class Refitted(NamedTuple):
    draft: Draft
    sums: Sums  # of the last pass


@dataclass(frozen=True)
class Refitter:
    table: TallTable
    target: Target  # whose smooth loss adds up over the rows
    sample: Sample  # of the drafts' inputs
    monotone: dict[str, int]

    def expansion(self, draft: Draft) -> Expansion:
        """Of the sample's mean loss."""
        return self.target.smooth_loss(self.sample.rows).expand(draft.scores(self.sample.table))

    def stepped(self, draft: Draft, sums: Sums) -> tuple[Draft, bool]:
        """After one step, and whether what is left to gain is less than the error of the coefficients themselves."""
        shape, features, curved = draft.coefs.shape, draft.features(self.sample.table), self.expansion(draft)
        slopes = sums.slopes / sums.weight
        # One row's worth of curvature damps the step of a term that separates the classes.
        ridge = np.full(len(features), curved.own_curvature.sum() / shape[1] / self.table.n_rows)

        def step(is_free: Mask) -> Floats:
            free, moves = is_free.reshape(shape).all(axis=1), np.zeros(shape)
            moves[free] = newton_step(features[free], ridge[free], curved, slopes[free])
            return moves.ravel()

        signs = draft.signs(self.monotone)
        low, high = (bounds.repeat(shape[1]) for bounds in signs)
        start = within(signs, draft.coefs).ravel()
        coefs = newton(lambda _: Quadratic(0.0, slopes.ravel(), step), start, np.inf, low, high).reshape(shape)
        gain = np.vdot(slopes, draft.coefs - coefs) / 2
        moves, length = coefs - draft.coefs, 1.0
        # The sample's loss, tilted to have the slopes of all rows, shows whether the step goes too far.
        loss, tilt = self.target.smooth_loss(self.sample.rows), np.vdot(slopes - features @ curved.gradient.T, moves)
        for _ in range(_MOST_HALVINGS):
            change = loss.expand((draft.coefs + length * moves).T @ features).value - curved.value + length * tilt
            if change <= -length * gain / 2 + 1e-14:
                break
            length /= 2
        own_error = coefs.size * self.target.dispersion(curved, self.sample.rows) / (2 * self.table.n_rows)
        return replace(draft, coefs=draft.coefs + length * moves), bool(
            length == 1 and _LEFT_BY_A_STEP * gain < own_error
        )

    def one_pass(self, draft: Draft) -> Sums:
        target = self.target
        return over_all_rows(
            self.table, draft.inputs, lambda block: sums_of(draft, target, block)[0], "Refitting on all rows"
        )

    def refitted(self, draft: Draft, most_passes: int, sums: Sums | None = None) -> Refitted:
        """With the ``sums`` of a pass that has been made at the draft already, if any."""
        if sums is None:
            sums, most_passes = self.one_pass(draft), most_passes - 1
        trial, is_settled = self.stepped(draft, sums)
        for _ in range(most_passes):
            if is_settled:
                break
            at_trial = self.one_pass(trial)
            if at_trial.loss <= sums.loss:
                draft, sums = trial, at_trial
                trial, is_settled = self.stepped(draft, sums)
            else:
                trial = replace(draft, coefs=(draft.coefs + trial.coefs) / 2)
        return Refitted(trial, sums)

    def intercepts(self, refitted: Draft, rounded: Draft) -> Floats:
        """The best on all rows for a draft that was ``rounded`` from one ``refitted`` there, and suits the sample."""
        target, (table, rows) = self.target, self.sample
        if target.excess(rounded.scores(table), rows) is None:
            # All rows move them as far from the sample's as they did before the rounding.
            scores, loss, ones = refitted.scores(table), target.smooth_loss(rows), np.ones((1, len(table)))
            start = Iterate(np.zeros((1, len(scores))), scores, loss.expand(scores))
            return np.asarray(
                rounded.coefs[0] - minimise_with_ridge(loss, ones, np.full(1, 1e-12), start, 1e-12).coefs[0]
            )

        def excesses(block: Sample) -> Floats:
            scores = rounded.scores(block.table)
            return np.array([target.excess(scores + shift, block.rows) for shift in _SHIFTS])

        found = over_all_rows(self.table, rounded.inputs, excesses, "Setting the intercept on all rows")
        return np.asarray(rounded.coefs[0] + np.interp(0.0, found, _SHIFTS))

"""The log of what was done to a model after its fit."""

from dataclasses import dataclass
from typing import Literal

from marginwise.metrics.estimates import Estimate
from marginwise.support.text import counted, percent


@dataclass(frozen=True)
class Revision:
    """One call of ``revise`` or ``recalibrate``.

    Attributes
    ----------
    kind : {"revise", "recalibrate"}
    changes : tuple of str
        What was done, as sentences.
    n_rows : int
        The number of rows that it used.
    loss_name : str
    loss : float or None
        The revised model's held-out loss, in the unit of ``frontier_``.
    loss_change : Estimate or None
        The change in that loss, on the same rows. A positive change is worse. None if there were no labels.
    flipped : float or None
        The share of the rows whose label or rejection changed. None for a model that makes no decisions.
    fixed : tuple of str
        The terms whose coefficients have been fixed so far. A later refit does not change them.
    notes : tuple of str
        What the estimates do not cover, and what became of an operating point or a certificate.
    """

    kind: Literal["revise", "recalibrate"]
    changes: tuple[str, ...]
    n_rows: int
    loss_name: str
    loss: float | None
    loss_change: Estimate | None
    flipped: float | None
    fixed: tuple[str, ...]
    notes: tuple[str, ...]

    @property
    def consequences(self) -> list[str]:
        """The change in loss and the changed decisions, as sentences."""
        sentences = []
        if change := self.loss_change:
            value, low, high = (f"{one + 0.0:+.4f}" for one in (change.value, change.low, change.high))
            sentences.append(f"The held-out {self.loss_name} changes by {value} ({low} to {high}).")
        if self.flipped is not None:
            sentences.append(f"The decision changes for {percent(self.flipped)} of {counted(self.n_rows, 'row')}.")
        return sentences

    def __str__(self) -> str:
        return " ".join([*self.changes, *self.consequences, *self.notes])

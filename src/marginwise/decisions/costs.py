"""What each action costs for each true class. The actions are the classes, and then rejection."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from marginwise.support.arrays import CostMatrix, Floats, Ints, Labels, RejectCost, read_only


@dataclass(frozen=True)
class Costs:
    """``matrix[true, predicted]``, and the cost of rejecting a row of each true class, if that is allowed."""

    matrix: Floats
    reject: Floats | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "matrix", read_only(self.matrix))
        if self.reject is not None:
            object.__setattr__(self, "reject", read_only(self.reject))

    @classmethod
    def parse(cls, cost_matrix: CostMatrix, reject_cost: RejectCost, classes: Labels) -> "Costs":
        """From the parameters as users give them."""
        names = classes.tolist()
        matrix = 1.0 - np.eye(len(names)) if cost_matrix is None else _parse_matrix(cost_matrix, names)
        return cls(matrix, None if reject_cost is None else _parse_reject(reject_cost, names))

    @classmethod
    def of(cls, estimator: object, classes: Labels) -> "Costs":
        """From those of the two parameters that an estimator has."""
        return cls.parse(getattr(estimator, "cost_matrix", None), getattr(estimator, "reject_cost", None), classes)

    @property
    def actions(self) -> Floats:
        """(classes, actions)."""
        return self.matrix if self.reject is None else np.column_stack([self.matrix, self.reject])

    @property
    def regrets(self) -> Floats:
        """`actions` less each row's least. It gives the same decisions."""
        return self.actions - self.actions.min(axis=1, keepdims=True)

    @property
    def unit_losses(self) -> Floats:
        """`regrets` scaled to lie between 0 and 1."""
        return self.regrets / self.regrets.max()

    @property
    def scale(self) -> float:
        """The mean regret of a mistake."""
        m = len(self.matrix)
        return float((self.matrix - self.matrix.min(axis=1, keepdims=True)).sum() / (m * (m - 1)))

    @property
    def is_uniform(self) -> bool:
        """Whether every mistake has the same regret, and a right answer none."""
        regrets = self.matrix - np.diag(self.matrix)[:, None]
        return bool(np.allclose(regrets, self.scale * (1.0 - np.eye(len(regrets))), rtol=1e-12, atol=0))

    @property
    def is_plain(self) -> bool:
        """Whether the cost is just the error."""
        return self.reject is None and np.array_equal(self.matrix, 1.0 - np.eye(len(self.matrix)))

    def in_unit_scale(self) -> "Costs":
        return Costs(self.matrix / self.scale, None if self.reject is None else self.reject / self.scale)

    def without_rejection(self) -> "Costs":
        return Costs(self.matrix)

    def reject_note(self) -> str | None:
        """Says so if the reject cost makes rejection pointless or universal, whatever the data."""
        if self.reject is None:
            return None
        extra = self.matrix - self.reject[:, None]
        span = f"above {self.matrix.min():.4g} and below {_game_value(self.matrix):.4g}"
        if _game_value(extra) <= 1e-12 * self.scale:
            return f"reject_cost is so high that nothing is ever rejected. A useful value is {span}."
        if extra.min() >= 0:
            return f"reject_cost is so low that every row is rejected. A useful value is {span}."
        return None


def _game_value(matrix: Floats) -> float:
    """The largest that the least expected cost can be, over all class probabilities."""
    from scipy.optimize import linprog  # It is slow to import, and no prediction needs it.

    m = len(matrix)
    result = linprog(
        np.r_[np.zeros(m), -1.0],
        A_ub=np.c_[-matrix.T, np.ones(m)],
        b_ub=np.zeros(m),
        A_eq=np.r_[np.ones(m), 0.0][None],
        b_eq=[1.0],
        bounds=[(0, 1)] * m + [(None, None)],
    )
    return -float(result["fun"])


def _positions(labels: Sequence[object], classes: list[object], where: str) -> list[int]:
    """Where each class is among ``labels``. A label may also be the class written as text."""
    spelled = {str(name): name for name in classes}
    labels = [label if label in classes else spelled.get(str(label), label) for label in labels]
    for label in labels:
        if label not in classes:
            raise ValueError(f"{where} has the label {label!r}, which is not one of the classes {classes}.")
        if labels.count(label) > 1:
            raise ValueError(f"{where} has the label {label!r} more than once.")
    for name in classes:
        if name not in labels:
            raise ValueError(f"{where} lacks the class {name!r}.")
    return [labels.index(name) for name in classes]


def _number(value: Any, where: str) -> float:
    """``value`` is a cell as the user gave it, and so can be anything."""
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = np.nan
    if not np.isfinite(number):
        raise ValueError(
            f"{where} must be a finite number; got {'a missing value' if pd.isna(value) else repr(value)}."
        )
    return number


def _parse_matrix(cost_matrix: CostMatrix, classes: list[object]) -> Floats:
    entries = np.asarray(cost_matrix, dtype=object)
    if isinstance(cost_matrix, pd.DataFrame):
        rows = _positions(cost_matrix.index.tolist(), classes, "The cost matrix, among its rows,")
        columns = _positions(cost_matrix.columns.tolist(), classes, "The cost matrix, among its columns,")
        entries = entries[np.ix_(rows, columns)]
    if entries.shape != (len(classes), len(classes)):
        raise ValueError(
            f"cost_matrix must have shape {(len(classes), len(classes))}, a row (true) and a column (predicted) "
            f"for each of the classes {classes}; got shape {entries.shape}."
        )
    matrix = np.empty(entries.shape)
    for (row, column), entry in np.ndenumerate(entries):
        where = f"The cost_matrix entry for true {classes[row]!r}, predicted {classes[column]!r}"
        matrix[row, column] = _number(entry, where)
    row, column = np.unravel_index((matrix - np.diag(matrix)[:, None]).argmin(), matrix.shape)
    if matrix[row, column] < matrix[row, row]:
        raise ValueError(
            f"In cost_matrix, predicting {classes[column]!r} for a true {classes[row]!r} costs less than the correct "
            "prediction. Give costs, not gains, with true classes in rows and predicted ones in columns."
        )
    if Costs(matrix).scale == 0:
        raise ValueError(
            "In cost_matrix no error costs more than the correct prediction, so there is nothing to learn."
        )
    return matrix


def _parse_reject(reject_cost: RejectCost, classes: list[object]) -> Floats:
    if isinstance(reject_cost, Mapping | pd.Series):
        labels, values = zip(*reject_cost.items(), strict=True)
        reject_cost = [values[at] for at in _positions(list(labels), classes, "reject_cost")]
    entries = np.asarray(reject_cost, dtype=object)
    if entries.shape not in ((), (len(classes),)):
        raise ValueError(f"reject_cost must be one number, or one for each of the classes {classes}.")
    costs = np.array([_number(entry, "reject_cost") for entry in np.broadcast_to(entries, len(classes))])
    if costs.min() < 0:
        raise ValueError(f"reject_cost must not be negative; got {costs.min():g}.")
    return costs


def action_losses(merits: Floats, labels: Ints, costs: Costs, ramp: float) -> dict[str, Floats]:
    """What it costs to take the action of greatest merit, for ``merits`` (actions, rows, candidates).

    ``loss`` is the regret with each step replaced by a ramp: an action within ``ramp`` of the best gets a
    share of the row. That keeps tuning on the user's own cost, with much less noise.
    """
    shares = np.maximum(merits - (merits.max(axis=0) - ramp), 0.0)
    loss = np.einsum("arc,ra->rc", shares, costs.regrets[labels]) / shares.sum(axis=0)
    m = len(costs.matrix)
    losses = {"loss": loss, "error": (first_best(merits[:m]) != labels[:, None]).astype(np.float64)}
    if not costs.is_plain:
        losses["cost"] = costs.actions[labels[:, None], first_best(merits)]
    return losses


def first_best(merits: Floats) -> Ints:
    """``merits.argmax(axis=0)``, several times faster when that axis is short."""
    best = merits[0]
    choice = np.zeros(merits.shape[1:], dtype=np.int64)
    for action in range(1, len(merits)):
        choice += (merits[action] > best) * (action - choice)  # Arithmetic is faster here than a masked write.
        best = np.maximum(best, merits[action])
    return choice

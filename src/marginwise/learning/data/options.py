"""What the user asked of a fit, whatever its target."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from marginwise.decisions.policy import Policy
from marginwise.learning.data.constraints import NamedConstraints
from marginwise.selection.plans import Method
from marginwise.support.arrays import Folds, Seed

DictionaryName = Literal["linear", "additive", "pairwise"]
#: Each holds those before it.
DICTIONARIES: tuple[DictionaryName, ...] = ("linear", "additive", "pairwise")


class PointScale(NamedTuple):
    """Of a card. A clinical score has ``max_points``, and a credit scale the others."""

    max_points: int | None  # between a column's lowest band and its highest
    points_to_double: float = 20.0
    base_points: float = 600.0
    base_odds: float = 50.0
    min_band_share: float = 0.0  # of the rows, in either kind

    @property
    def unit(self) -> float:
        """On the credit scale, the log-odds that a point takes from the positive class."""
        return float(np.log(2) / self.points_to_double)

    @property
    def origin(self) -> float:
        """... and its log-odds at no points."""
        return float(self.unit * self.base_points - np.log(self.base_odds))


@dataclass(frozen=True, kw_only=True)
class Options:
    max_terms: int | Literal["auto"] | None
    max_features: int | None
    constraints: NamedConstraints
    allow: Collection[str]
    selection: Method
    cv: Folds
    n_jobs: int | None
    random_state: Seed
    dictionary: Literal["auto", DictionaryName] = "auto"
    scale: PointScale | None = None  # for a card
    policy: Policy | None = None  # it may set rows aside for a certificate

    @property
    def is_shortened(self) -> bool:
        """Otherwise the l1 fit is the model."""
        return self.max_terms is not None

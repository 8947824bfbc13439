"""Losses that are sums of hinges of one sample's scores."""

from typing import NamedTuple

import numpy as np

from marginwise.arrays import Floats, Ints


class Loss(NamedTuple):
    """A sample of class ``y`` loses ``sum_h costs[y, h] (offsets[h] - signs[y] * f[outputs[h]])_+``.

    A coefficient moves the scores ``f`` along one row of ``directions``. Each row has l1 norm 1.
    """

    costs: Floats
    offsets: Floats
    signs: Floats
    outputs: Ints
    directions: Floats


def _binary(costs: list[list[float]], offsets: list[float]) -> Loss:
    outputs = np.zeros(len(offsets), dtype=np.int64)
    return Loss(np.array(costs), np.array(offsets), np.array([-1.0, 1.0]), outputs, np.ones((1, 1)))


def hinge(negative: float = 1.0, positive: float = 1.0) -> Loss:
    """``(1 - y f)_+``, times a cost for each class."""
    return _binary([[negative], [positive]], [1.0])

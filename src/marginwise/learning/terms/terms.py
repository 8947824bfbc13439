"""`Terms`: some terms of a dictionary, by the numbers of their factors."""

from collections.abc import Sequence

import numpy as np

from marginwise.support.arrays import Ints, Mask

#: In place of a term's second factor.
_NONE = -1
#: The ways to flip either factor of a product, or both.
_FLIPS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


class Terms:
    """Each is one factor, or a product of two. A factor that is *flipped* stands for one minus itself.

    Only this class and the compiled code that evaluates terms know how they are ``packed``: in an array (terms, 2),
    where factor ``f`` is ``2 f``, its flip is ``2 f + 1``, and no second factor is -1.
    """

    __slots__ = ("_known_sides", "packed")

    def __init__(self, packed: Ints) -> None:
        self.packed = packed
        self._known_sides: Ints | None = None

    @classmethod
    def none(cls) -> "Terms":
        return cls(np.empty((0, 2), dtype=np.int64))

    @classmethod
    def singles(cls, factors: Ints) -> "Terms":
        packed = np.full((factors.size, 2), _NONE)
        packed[:, 0] = 2 * factors
        return cls(packed)

    @classmethod
    def products(cls, factors: Ints, is_flipped: Mask) -> "Terms":
        """From two arrays (terms, 2), in either order of the factors."""
        return cls(np.sort(2 * factors + is_flipped, axis=1))

    @classmethod
    def concat(cls, parts: Sequence["Terms"]) -> "Terms":
        return cls(np.concatenate([part.packed for part in parts]))

    def __len__(self) -> int:
        return len(self.packed)

    def __getitem__(self, places: Ints | Mask | slice) -> "Terms":
        return Terms(self.packed[places])

    @property
    def is_product(self) -> Mask:
        return np.asarray(self.packed[:, 1] != _NONE)

    @property
    def first(self) -> Ints:
        """Each term's first or only factor."""
        return self.packed[:, 0] >> 1

    @property
    def _sides(self) -> Ints:
        if self._known_sides is None:
            self._known_sides = self.packed.copy()
            # A product's factors are in order, and _NONE is below any.
            np.maximum(self.packed[:, 0], self.packed[:, 1], out=self._known_sides[:, 1])
        return self._known_sides

    @property
    def factors(self) -> Ints:
        """(terms, 2). A single factor comes twice."""
        return self._sides >> 1

    @property
    def is_flipped(self) -> Mask:
        """(terms, 2), likewise."""
        return np.asarray(self._sides & 1 == 1)

    @property
    def keys(self) -> Ints:
        """One number for each term, by which to sort and compare them."""
        return (self.packed[:, 0] << 32) + self.packed[:, 1] + 1

    def unique(self) -> tuple["Terms", Ints]:
        """The distinct terms in the order of their `keys`, and the place of each term among those."""
        _, firsts, places = np.unique(self.keys, return_index=True, return_inverse=True)
        return self[firsts], places

    def are_among(self, others: "Terms") -> Mask:
        return np.asarray((self.keys[:, None] == others.keys).any(axis=1))

    def renumbered(self, first: int, shift: int) -> "Terms":
        """For a dictionary in which so many factors have come in before the ``first``."""
        return Terms(self.packed + 2 * shift * (self.packed >= 2 * first))

    def with_all_flips(self) -> "Terms":
        """Each of these products with its factors either way round."""
        return Terms((self.packed[:, None] ^ _FLIPS).reshape(-1, 2))

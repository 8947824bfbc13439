"""What the user knows about the columns: their monotonic constraints, which ones must stay, and where to cut them."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Self, TypeAlias

import numpy as np
import pandas as pd

from marginwise.support.arrays import Floats, Ints, Labels, Mask
from marginwise.support.checks import require_columns
from marginwise.support.text import counted
from marginwise.tables.columns import Column
from marginwise.tables.frames import encode
from marginwise.tables.screening import declared_order

#: A column's name, or for an array its number.
Name: TypeAlias = str | int

#: A column has a ramp for each pair of its knots.
MOST_KNOTS = 100


@dataclass(frozen=True)
class Constraints:
    """With an entry for each column of a table."""

    monotone: Ints  # +1 or -1 if the fit's score may only rise or fall with it, and else 0
    is_kept: Mask
    knots: dict[int, Floats] = field(default_factory=dict)  # sorted and encoded

    @classmethod
    def none(cls, n_columns: int) -> "Constraints":
        return cls(np.zeros(n_columns, dtype=np.int64), np.zeros(n_columns, dtype=np.bool_))

    def followed_by(self, monotone: list[int]) -> "Constraints":
        """With more columns, which have these monotonic constraints and no others."""
        is_kept = np.append(self.is_kept, np.zeros(len(monotone), dtype=np.bool_))
        return replace(self, monotone=np.append(self.monotone, monotone), is_kept=is_kept)

    @property
    def kept(self) -> Ints:
        return np.flatnonzero(self.is_kept)

    @property
    def has_knots(self) -> Mask:
        return np.isin(np.arange(self.is_kept.size), list(self.knots))


def _names(parameter: str, given: Collection[Name] | None, frame: pd.DataFrame) -> list[str]:
    if isinstance(given, Collection) and not isinstance(given, str):
        given = [f"x{name}" if isinstance(name, Integral) and f"x{name}" in frame else name for name in given]
    return require_columns(parameter, given, frame.columns)  # type: ignore[arg-type]


def _by_name(parameter: str, given: object, example: str, frame: pd.DataFrame) -> dict[str, object]:
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise ValueError(f"{parameter} must be a dict by column name, such as {example}; got {given!r}.")
    return dict(zip(_names(parameter, list(given), frame), given.values(), strict=True))


def _encoded_knots(column: Column, given: object) -> Floats:
    """Knots are read as the column's own values are."""
    about = f"The knots of {column.name!r}"
    if column.kind == "category":
        raise ValueError(
            f"knots names {column.name!r}, which is a category. Only numeric and date columns can have knots."
        )
    knots = list(given) if isinstance(given, Iterable) and not isinstance(given, str | bytes | Mapping) else []
    if not 0 < len(knots) <= MOST_KNOTS:
        raise ValueError(f"{about} must be a list of 1 to {MOST_KNOTS} {column.kind}s; got {given!r:.200}.")
    values = np.array([_encoded_knot(column, knot) for knot in knots])
    if not np.isfinite(values).all():
        raise ValueError(f"{about} must be {column.kind}s; got {knots[np.isfinite(values).argmin()]!r}.")
    return np.unique(values)


def _encoded_knot(column: Column, knot: object) -> float:
    """NaN if it is not of the column's kind. A bare number is in the unit that the formula shows."""
    if isinstance(knot, Real):
        return float(knot) if column.kind == "number" and not isinstance(knot, bool) else np.nan
    try:
        return float(encode(pd.DataFrame({column.name: [knot]}), [column])[0, 0])
    except (ValueError, TypeError):
        return np.nan


@dataclass(frozen=True)
class NamedConstraints:
    """The parameters ``monotone``, ``keep`` and ``knots`` by column name, before the columns have been read."""

    monotone: dict[str, int]
    kept: list[str]
    knots: dict[str, object]

    @classmethod
    def of(cls, frame: pd.DataFrame, monotone: object, keep: Collection[Name] | None, knots: object) -> Self:
        directions = {}
        for name, direction in _by_name("monotone", monotone, "{'debt': +1, 'income': -1}", frame).items():
            if isinstance(direction, bool) or not isinstance(direction, Real) or direction not in (-1, 0, 1):
                raise ValueError(
                    f"monotone must give +1 or -1 for {name!r}, or 0 for no constraint; got {direction!r}."
                )
            if direction:
                directions[name] = round(float(direction))
        kept = list(dict.fromkeys(_names("keep", keep, frame)))
        return cls(directions, kept, _by_name("knots", knots, "{'age': [25, 65]}", frame))

    @property
    def names(self) -> list[str]:
        return [*self.monotone, *self.kept, *self.knots]

    def reversed(self) -> "NamedConstraints":
        """For a score of the opposite sign."""
        return replace(self, monotone={name: -sign for name, sign in self.monotone.items()})

    def require_room(self, max_terms: object) -> None:
        if isinstance(max_terms, Integral) and len(self.kept) > int(max_terms):
            raise ValueError(
                f"keep names {counted(len(self.kept), 'column')}, and each needs a term, but max_terms is {max_terms}."
            )

    def orders(self, frame: pd.DataFrame) -> dict[str, tuple[str, ...]]:
        """The levels, lowest first, of each ordered category that has a monotonic constraint."""
        return {name: order for name in self.monotone if (order := declared_order(frame, name)) is not None}

    def on(self, columns: list[Column], ordered: Collection[str]) -> Constraints:
        places = {column.name: at for at, column in enumerate(columns)}
        for name in self.names:
            if name not in places:
                raise ValueError(f"{name!r} cannot be an input, so it cannot be in monotone, knots or keep.")
        constraints = Constraints.none(len(columns))
        for name, direction in self.monotone.items():
            if columns[places[name]].kind == "category" and name not in ordered:
                raise ValueError(
                    f"{name!r} is an unordered category, so it cannot have a monotonic constraint. "
                    "Give its levels an order, with "
                    f"pd.Categorical(..., ordered=True) or --ordered."
                )
            constraints.monotone[places[name]] = direction
        constraints.is_kept[[places[name] for name in self.kept]] = True
        for name, given in self.knots.items():
            constraints.knots[places[name]] = _encoded_knots(columns[places[name]], given)
        return constraints


def positive_class(pos_label: object, classes: Labels) -> int:
    """Its place among the classes."""
    if pos_label is None:
        return 1
    if classes.size != 2:
        raise ValueError(f"pos_label needs two classes, but the target has {classes.size}.")
    if not np.isscalar(pos_label) or pos_label not in classes.tolist():
        raise ValueError(f"pos_label must be one of the classes {classes.tolist()}; got {pos_label!r}.")
    return int(classes.tolist().index(pos_label))

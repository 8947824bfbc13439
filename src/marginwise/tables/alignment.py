"""Rows are paired by their position, which is wrong if pandas' index shows that they are in different orders."""

import pandas as pd


def require_aligned(X: object, **others: object) -> None:
    """Refuse any of the ``others``, such as ``y``, that has the labels of X's index in another order."""
    if not isinstance(X, pd.DataFrame | pd.Series):
        return
    for name, other in others.items():
        if not isinstance(other, pd.DataFrame | pd.Series) or len(other) != len(X) or other.index.equals(X.index):
            continue
        if (
            other.index.nlevels == X.index.nlevels
            and other.index.isin(X.index).all()
            and X.index.isin(other.index).all()
        ):
            raise ValueError(
                f"{name} has the index of X in another order, so their rows do not match. Pass {name}.loc[X.index] to "
                f"align them by the index, or {name}.to_numpy() to ignore the index and pair them by position."
            )

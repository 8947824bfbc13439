"""What a formula estimator's `fit` or `evaluate` is given, before any of it is read."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from marginwise.support.arrays import Table
from marginwise.tables.alignment import require_aligned
from marginwise.tables.subgroups import By, Values


class Arguments(NamedTuple):
    """Each has a value for each row, or names columns of X."""

    X: Table
    y: Any = None
    sample_weight: ArrayLike | None = None
    groups: ArrayLike | None = None
    time: Values | None = None
    by: By | None = None
    exposure: ArrayLike | str | None = None

    def require_aligned(self) -> None:
        require_aligned(**self._asdict())

    def target_frame(self) -> pd.DataFrame:
        """For pandas' objects: the columns of y, and last any exposure, all numbered."""
        parts = [self.y] if isinstance(self.y, pd.Series) else [own for _, own in self.y.items()]
        if self.exposure is not None and np.ndim(self.exposure):
            parts.append(self.exposure)
        elif isinstance(self.exposure, str) and self.exposure in getattr(self.X, "columns", ()):
            parts.append(self.X[self.exposure])  # type: ignore[index]
        return pd.DataFrame({str(at): pd.Series(own).array for at, own in enumerate(parts)}, copy=False)

    def with_targets_of(self, frame: pd.DataFrame) -> "Arguments":
        """With the y and the exposure of other rows' `target_frame`, under the names that they have here."""
        parts: list[Any] = [own for _, own in frame.items()]
        if isinstance(self.y, pd.Series):
            arguments = self._replace(y=parts[0].rename(self.y.name))
        else:
            arguments = self._replace(y=frame.iloc[:, : self.y.shape[1]].set_axis(self.y.columns, axis=1))
        if self.exposure is not None and np.ndim(self.exposure):
            return arguments._replace(exposure=parts[-1].rename(getattr(self.exposure, "name", None)))
        return arguments

"""LIBSVM's format. Feature ``j`` is the column ``fj``, and a feature that a row does not list is 0."""

import io
import re
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from marginwise.readers.sheets import Piece, Request, Sheet, new_sheet
from marginwise.support.arrays import Floats
from marginwise.support.memory import require_memory
from marginwise.tables.columns import MAX_COLUMNS

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: The name of a line's first field.
LABEL = "label"
_LINE = re.compile(r"\s*[-+]?[\d.]+(?:[eE][-+]?\d+)?(\s+(qid|\d+):[-+.\w]+)*\s*(#.*\s*)?")
_LINES_AT_ONCE = 20_000


def is_libsvm(lines: Iterable[str]) -> bool:
    content = [line for line in lines if line.strip() and not line.startswith("#")]
    return any(":" in line for line in content) and all(map(_LINE.fullmatch, content))


def libsvm_sheet(lines: Iterator[str], name: str, wanted: Collection[str] | None) -> Sheet:
    """With the ``wanted`` columns only, it is read in pieces."""
    from sklearn.datasets import load_svmlight_file

    def parse(batch: list[str]) -> tuple["csr_array", Floats]:
        try:
            X, y = load_svmlight_file(io.BytesIO("\n".join(batch).encode()), zero_based=True)
        except (ValueError, OverflowError) as error:
            raise ValueError(f"{name} starts in LIBSVM format, but then: {error}") from None
        return X, y

    batches: Iterable[tuple[csr_array, Floats]]
    if wanted is None:
        X, y = parse(list(lines))
        features, batches = np.unique(X.indices).tolist(), [(X, y)]
        what = f"{name}, as a table of {X.shape[0]:,} rows by {len(features):,} columns,"
        require_memory(16 * X.shape[0] * len(features), what, "SparseSVCCV, in Python, keeps such data sparse.")
    else:
        features = [int(column[1:]) for column in dict.fromkeys(wanted) if re.fullmatch(r"f\d+", column)]
        batches = map(parse, iter(lambda: list(islice(lines, _LINES_AT_ONCE)), []))
    if max(features, default=0) > 100 * MAX_COLUMNS:
        raise ValueError(f"{name} has the feature number {max(features):,}, above the limit of {100 * MAX_COLUMNS:,}.")

    def read(request: Request) -> Iterator[Piece]:
        done = 0
        for X, y in batches:
            X.resize((X.shape[0], max([X.shape[1] - 1, *features]) + 1))  # type: ignore[arg-type]
            columns = [y, *X[:, features].toarray().T]
            if y.size:
                yield Piece({at: columns[at] for at in request.places}, done + 1 + np.arange(y.size))
            done += y.size

    return new_sheet(name, [LABEL, *(f"f{j}" for j in features)], read, "LIBSVM format")

"""`to_onnx`, which can be imported without the ``onnx`` package."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from marginwise.export.description import describe
from marginwise.support.output import writing

if TYPE_CHECKING:
    from onnx import ModelProto


def to_onnx(
    model: object,
    path: str | os.PathLike[str] | None = None,
    *,
    coverage: float | None = None,
    exposure: str | None = None,
    times: Sequence[float] | None = None,
) -> "ModelProto":
    """An ONNX model with an input for each column, and an output for each column that ``predict`` writes.

    Numbers are doubles, dates are days since 1970, and levels are strings. A missing value is NaN, or "" for a string.

    Parameters
    ----------
    model : fitted estimator or Formula
    path : str or path, optional
        Also write it to this file, atomically.
    coverage, exposure, times : optional
        As in `to_sql`.
    """
    program = describe(model, coverage, exposure, times)
    try:
        from marginwise.export.onnx_graph import build_model
    except ModuleNotFoundError as error:
        if error.name != "onnx":
            raise
        raise ValueError("Exporting to ONNX needs the onnx package: pip install onnx.") from None
    graph = build_model(program)
    if path is not None:
        with writing(path) as file:
            file.buffer.write(graph.SerializeToString())
    return graph

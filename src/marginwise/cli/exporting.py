"""``export``: a saved model's formula, written for another program."""

import sys
from collections.abc import Sequence
from typing import Any, Literal

from marginwise.export import to_excel, to_onnx, to_python, to_sql
from marginwise.storage.files import ModelFile
from marginwise.support.output import check_outputs, writing

Target = Literal["sql", "python", "excel", "onnx"]


def _saved_model(path: str) -> object:
    """Its formula alone if it has one, which spares importing scikit-learn."""
    file = ModelFile(path)
    return file.formula() or file.model()


def _write_text(text: str, path: str | None) -> None:
    if path is None:
        sys.stdout.reconfigure(encoding="utf-8", newline="")  # type: ignore[union-attr]
        sys.stdout.write(text)
        return
    with writing(path) as file:
        file.write(text)


def _renamed(pairs: Sequence[str]) -> dict[str, str]:
    """From NAME=SOURCE, of which the model's name may have an equals sign too."""
    renamed = {}
    for pair in pairs:
        name, _, source = pair.rpartition("=")
        if not name or not source:
            raise ValueError(f"--column takes the model's name and the table's, as in income=INCOME; got {pair!r}.")
        renamed[name] = source
    return renamed


def run_export(
    model_path: str,
    to: Target,
    output: str | None,
    dialect: str | None,
    table: str | None,
    keys: Sequence[str],
    columns: Sequence[str],
    coverage: float | None,
    exposure: str | None,
    horizons: Sequence[float],
) -> None:
    path = None if output in (None, "", "-") else output
    of_sql = {"dialect": dialect, "table": table}
    sql_options: dict[str, Any] = {name: value for name, value in of_sql.items() if value is not None}
    if (sql_options or columns) and to != "sql":
        raise ValueError(f"--{next(iter(sql_options), 'column')} is only for --to sql.")
    if keys and to == "onnx":
        raise ValueError("--id is not for --to onnx, whose outputs keep the order of its inputs.")
    check_outputs([path], [model_path])
    model = _saved_model(model_path)
    asked: dict[str, Any] = {"coverage": coverage, "exposure": exposure, "times": list(horizons) or None}

    if to == "sql":
        _write_text(to_sql(model, **sql_options, keys=keys, columns=_renamed(columns), **asked), path)
    elif to == "python":
        _write_text(to_python(model, keys=keys, **asked), path)
    elif path is None:
        raise ValueError(f"--to {to} writes a binary file. Name it with -o.")
    elif to == "excel":
        to_excel(model, path, keys=keys, **asked)
    else:
        to_onnx(model, path, **asked)

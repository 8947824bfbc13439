"""Each engine takes [(formula, rows)], runs the exports on the real program, and gives each one's answers.

Rows and answers are {column: values}. An answer of None means that the engine gave none for that row.
"""

import pickle
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime

import numpy as np

from marginwise.export import to_onnx, to_python, to_sql
from tests.export.rows import EPOCH, options_of, read_names

_SQL_TYPES = {bool: "BOOLEAN", int: "INTEGER", float: "DOUBLE PRECISION", str: "TEXT", datetime: "TIMESTAMP"}
_RUN_MODULES = """
import importlib.util, pickle, sys
assert importlib.util.find_spec("numpy") is None
answers = []
for text, rows in pickle.load(sys.stdin.buffer):
    module = {}
    exec(text, module)
    answers.append([module["predict"](row) for row in rows])
pickle.dump(answers, sys.stdout.buffer)
"""


class Typed(list):
    """A column's values, to be stored in this type of SQL. FLOAT32 is NumPy's, for the Python module."""

    def __init__(self, sql_type, values):
        super().__init__(values)
        self.sql_type = sql_type


def sql_type(values):
    """A plain column has the type of its first value."""
    if isinstance(values, Typed):
        return values.sql_type
    return _SQL_TYPES[next((type(value) for value in values if value is not None), float)]


def _quoted(text, mark):
    return mark + text.replace(mark, 2 * mark) + mark


def _sql_value(value):
    if value is None:
        return "NULL"
    return str(value) if isinstance(value, int) else _quoted(str(value), "'")


def table_statements(rows):
    """Written without SQLGlot."""
    types = map(sql_type, rows.values())
    columns = [_quoted(name, '"') + f" {kind}" for name, kind in zip(rows, types, strict=True)]
    tuples = [f"({', '.join(map(_sql_value, row))})" for row in zip(*rows.values(), strict=True)]
    create = f"CREATE TABLE data ({', '.join(columns)})"
    return ["DROP TABLE IF EXISTS data", create, f"INSERT INTO data VALUES {', '.join(tuples)}"]


def by_column(titles, records):
    """Records whose first value is their key, in the order of that key and without it."""
    columns = zip(*sorted(records, key=lambda record: record[0]), strict=True)
    return {title: list(values) for title, values in zip(titles, columns, strict=True) if title != "id"}


def run_in_database(connection, dialect, cases):
    answers, cursor = [], connection.cursor()
    if dialect != "sqlite":
        cursor.execute("SET TimeZone = 'America/New_York'")
    for formula, rows in cases:
        for statement in table_statements(rows):
            cursor.execute(statement)
        cursor.execute(to_sql(formula, dialect=dialect, keys=["id"], **options_of(rows)))
        answers.append(by_column([column[0] for column in cursor.description], cursor.fetchall()))
    return answers


def run_sqlite(cases):
    with closing(sqlite3.connect(":memory:")) as connection:
        return run_in_database(connection, "sqlite", cases)


def run_duckdb(cases):
    import duckdb

    with duckdb.connect(config={"threads": 1}) as connection:
        return run_in_database(connection, "duckdb", cases)


def _run_beside_numpy(formula, rows):
    module = {}
    exec(to_python(formula, keys=["id"]), module)
    columns = [np.float32(own) if sql_type(own) == "FLOAT32" else own for own in rows.values()]
    answers = [module["predict"](dict(zip(rows, values, strict=True))) for values in zip(*columns, strict=True)]
    return by_column(answers[0], [list(answer.values()) for answer in answers])


def run_python(cases):
    if any(sql_type(values) == "FLOAT32" for _, rows in cases for values in rows.values()):
        return [_run_beside_numpy(*case) for case in cases]
    jobs = []
    for formula, rows in cases:
        records = [dict(zip(rows, values, strict=True)) for values in zip(*rows.values(), strict=True)]
        jobs.append((to_python(formula, keys=["id"], **options_of(rows)), records))
    command = [sys.executable, "-I", "-S", "-W", "error", "-c", _RUN_MODULES]  # -S leaves out all packages.
    process = subprocess.run(command, input=pickle.dumps(jobs), capture_output=True, check=False)
    assert process.returncode == 0, process.stderr.decode()
    return [by_column(own[0], [list(answer.values()) for answer in own]) for own in pickle.loads(process.stdout)]


def _tensor(column, values):
    if column.kind == "category":
        return np.array([value or "" for value in values], dtype=object)
    if column.kind == "date":
        values = [value and (value - EPOCH).total_seconds() / 86_400 for value in values]
    return np.array(values, dtype=np.float64)


def run_onnx(cases):
    import onnx
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    answers = []
    for formula, rows in cases:
        model = to_onnx(formula, **options_of(rows))
        onnx.checker.check_model(model, full_check=True)
        assert {node.domain for node in model.graph.node} == {""}
        session = onnxruntime.InferenceSession(model.SerializeToString(), options, ["CPUExecutionProvider"])
        tensors = [_tensor(column, rows[column.name]) for column in formula.inputs]
        tensors += [np.array(rows[name], dtype=np.float64) for name in read_names(formula, rows)[len(tensors) :]]
        outputs = session.run(None, {own.name: tensor for own, tensor in zip(model.graph.input, tensors, strict=True)})
        outputs = [np.broadcast_to(values, len(rows["id"])).tolist() for values in outputs]
        answers.append({own.name: values for own, values in zip(model.graph.output, outputs, strict=True)})
    return answers

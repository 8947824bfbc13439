"""The exported SQL on DuckDB against ``marginwise predict``. Both read the same CSV file and write a CSV file.

The query carries a key through, as SQL needs. ``predict`` keeps the order of the rows, and is spared that.
"""

import subprocess
import tempfile
from functools import partial
from pathlib import Path

import duckdb

from benchmarks.command_line import COMMAND, write_rows
from benchmarks.generated import mixed_table
from benchmarks.harness import arguments, finish, print_table, race, target
from marginwise import AdaptiveClassifier, save
from marginwise.export import to_sql


def write_numbered_rows(folder, n_rows):
    plain, numbered = write_rows(folder / "plain.csv", n_rows), folder / "rows.csv"
    with plain.open() as lines, numbered.open("w") as file:
        file.writelines(f"{at or 'id'},{line}" for at, line in enumerate(lines))
    plain.unlink()
    return numbered


def run_query(query, source, output):
    with duckdb.connect() as connection:
        connection.read_csv(str(source)).create_view("data")
        connection.sql(query).write_csv(str(output))


def differences(predicted, queried):
    """How many decisions differ between two files of predictions, and the largest difference of a probability."""
    query = """
        SELECT
          COUNT(*) FILTER (a.prediction IS DISTINCT FROM b.prediction OR a.rejected IS DISTINCT FROM b.rejected),
          MAX(ABS(a.probability_yes - b.probability_yes))
        FROM read_csv(?) AS a POSITIONAL JOIN (FROM read_csv(?) ORDER BY id) AS b
    """
    return duckdb.execute(query, [str(predicted), str(queried)]).fetchone()


def main():
    options = arguments(__doc__, needs_data=False, rows=10_000_000, repeats=3)
    model = AdaptiveClassifier(reject_cost=0.3).fit(*mixed_table(5000))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        save(model, folder / "model.json")
        source = write_numbered_rows(folder, options.rows)
        command = [*COMMAND, "predict", folder / "model.json", source, "-o", folder / "predict.csv"]
        contenders = {
            "marginwise predict": partial(subprocess.run, command, capture_output=True, check=True),
            "SQL on DuckDB": partial(run_query, to_sql(model, keys=["id"]), source, folder / "duckdb.csv"),
        }
        seconds = {name: median for name, (median, _) in race(contenders, options.repeats, patience=120).items()}
        n_different, largest = differences(folder / "predict.csv", folder / "duckdb.csv")

    print(f"{options.rows:,} rows, {len(model.formula_.terms)} terms in {len(model.formula_.inputs)} columns\n")
    print_table([{"Scored by": name, "Seconds": own} for name, own in seconds.items()])
    target("DuckDB's time over that of predict", seconds["SQL on DuckDB"] / seconds["marginwise predict"], at_most=1)
    target("decisions that differ", n_different, at_most=0)
    target("largest difference of a probability", largest, at_most=1e-9)
    finish()


if __name__ == "__main__":
    main()

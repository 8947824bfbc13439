"""Commands and their options. The work is imported late, so that help and usage errors come at once."""

import gc
import os
import sys
from typing import Any

import click

from marginwise import __version__
from marginwise.cli import options
from marginwise.cli.fit_command import fit
from marginwise.cli.options import flag, option, repeated
from marginwise.cli.revise_command import revise
from marginwise.cli.terminal import Stopped, plain_failures, show


@click.group(commands=[fit, revise])
@click.version_option(__version__, message="marginwise %(version)s", help="Print the version.")
def app() -> None:
    """Self-tuning predictive models that are a short, readable formula, with a reject option."""


@app.command()
@options.report
@plain_failures()
def demo(**arguments: Any) -> None:
    """Fit a small model on the breast cancer data."""
    from marginwise.cli.training import run_demo

    run_demo(**arguments)


@app.command(epilog=options.FILE_FORMATS, short_help="Write a saved model's predictions for a table.")
@options.model_file
@options.table_file
@options.output
@option("--id id_column", "COLUMN", "Copy this identifier column to the output.")
@flag("--explain", "Add each row's three main reason codes.")
@option("--against", "CLASS", "The adverse class, for which reason codes are given.")
@options.coverage
@options.exposure
@options.horizons
@options.reads_a_table
@plain_failures()
def predict(**arguments: Any) -> None:
    """Write each row's prediction, whether it is rejected, its probabilities and a note on unusual values, as CSV."""
    from marginwise.cli.applying import run_predict

    run_predict(**arguments)


@app.command(epilog=options.FILE_FORMATS, short_help="Check new rows for drift from the training data.")
@options.model_file
@options.table_file
@options.as_json
@options.report
@options.target
@options.weights
@options.weight_kind
@options.reads_a_table
@plain_failures()
def monitor(**arguments: Any) -> None:
    """Check new rows for drift from the training data, and if they have labels, for a change in performance."""
    from marginwise.cli.monitoring import run_monitor

    run_monitor(**arguments)


@app.command(epilog=options.FILE_FORMATS)
@options.model_file
@options.table_file
@options.as_json
@options.target
@options.weights
@options.weight_kind
@option("--exposure", "COLUMN", "The exposure column, if its name differs from training.")
@option("--duration", "COLUMN", "The duration column, if its name differs from training.")
@option("--horizon", "T", "For a survival model, evaluate the risks at this time.", float)
@option("--groups", "COLUMN", "Group labels, for cluster-robust confidence intervals.")
@option("--time", "COLUMN", "Also evaluate each period of this date or number.")
@options.by
@options.scheduler
@options.reads_a_table
@options.labels
@plain_failures()
def evaluate(**arguments: Any) -> None:
    """Evaluate a saved model on labelled rows."""
    from marginwise.cli.applying import run_evaluate

    run_evaluate(**arguments)


@app.command(short_help="Write a saved model as SQL, Python, a workbook or ONNX.")
@options.model_file
@click.option("--to", type=click.Choice(("sql", "python", "excel", "onnx")), required=True, help="The output format.")
@options.output
@option(
    "--dialect", "NAME", "The SQL dialect: duckdb (the default), sqlite, postgres, spark, bigquery, snowflake or tsql."
)
@option("--table", "NAME", "The table that the SQL reads.")
@repeated("--id keys", "COLUMN", "Copy this identifier column to the output.")
@repeated("--column columns", "NAME=SOURCE", "Read the model's input NAME from the table's column SOURCE.")
@options.coverage
@options.exposure
@options.horizons
@plain_failures()
def export(**arguments: Any) -> None:
    """Write a saved model's formula as SQL, a Python module, a workbook or an ONNX graph."""
    from marginwise.cli.exporting import run_export

    run_export(**arguments)


@app.command(name="show")
@options.model_file
def show_model(model_path: str) -> None:
    """Print a saved model in full."""
    with plain_failures():
        from marginwise.report.text import any_model_text
        from marginwise.storage.files import load

        show(any_model_text(load(model_path)))


def main() -> None:
    # A name that the terminal's encoding lacks is spelled out, and is no reason to fail.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Most of a short run would go to collecting garbage among the objects of NumPy, SciPy and Numba.
    gc.set_threshold(200_000, 20, 50)
    try:
        # On Windows, Click would expand a value such as "?" to the names of files.
        app(prog_name="marginwise", windows_expand_args=False)
    except Stopped as stop:
        # Leaving at once spares a wait for busy threads, and a second failure in flushing a broken output.
        os._exit(int(stop.code or 1))
    finally:
        gc.freeze()

"""The options of ``marginwise revise``."""

from typing import Any

import click

from marginwise.cli import options
from marginwise.cli.headings import CommandWithHeadings, heading
from marginwise.cli.options import flag, option, repeated
from marginwise.cli.terminal import plain_failures


@click.command(cls=CommandWithHeadings, epilog=options.FILE_FORMATS, short_help="Change or recalibrate a saved model.")
@options.model_file
@options.table_file
@heading("Changes to the terms")
@repeated("--drop", "NAME", "Drop a column or a term.")
@repeated("--knots", "COLUMN=A,B", "Replace a column's knots (cut points) with these.")
@repeated("--merge", "COLUMN=A,B", 'Merge these levels into one effect. Put a level with a comma in "quotes".')
@repeated("--fix", "TERM=VALUE", "Set a coefficient, or with 'COLUMN: BAND=POINTS' a scorecard's points.")
@flag("--refit", "Also refit all other coefficients.")
@heading("Recalibration, after any changes")
@flag("--recalibrate", "Refit the intercept, or the baseline hazard, on these rows.")
@flag("--slope", "Also refit the calibration slope, which scales all coefficients.")
@repeated("--rate", "R", "Recalibrate to this mean prediction, or with CLASS=R to these class proportions.")
@heading("Output")
@click.option("--output", "-o", metavar="FILE", required=True, help="Save the revised model here. It may be MODEL.")
@options.report
@options.as_json
@heading("The rows")
@options.target
@option("--exposure", "COLUMN", "The exposure column, if its name differs from training.")
@option("--duration", "COLUMN", "The duration column, if its name differs from training.")
@options.weights
@options.weight_kind
@option("--groups", "COLUMN", "Group labels: rows of one group stay in the same fold.")
@option("--time", "COLUMN", "Validate in time: train on earlier periods, and test on later ones.")
@options.by
@heading("Reading the file")
@options.reads_a_table
@options.labels
@plain_failures()
def revise(**arguments: Any) -> None:
    """Change a saved model without repeating the search, on training or new rows, and report the change in loss."""
    from marginwise.cli.revising import run_revise

    run_revise(**arguments)

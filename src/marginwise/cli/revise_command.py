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
@repeated("--knots", "COLUMN=A,B", "Cut a column here, and nowhere else.")
@repeated("--merge", "COLUMN=A,B", 'Give these levels one effect. One with a comma stands in "quotes".')
@repeated("--fix", "TERM=VALUE", "Set a coefficient, or with 'COLUMN: BAND=POINTS' a card's points.")
@flag("--refit", "Also fit all other coefficients again.")
@heading("Recalibration, which comes after them")
@flag("--recalibrate", "Move the intercept or the baseline to suit these rows.")
@flag("--slope", "... and multiply the coefficients to suit them too.")
@repeated("--rate", "R", "Move it to this mean prediction, or with CLASS=R to these shares.")
@heading("Output")
@click.option("--output", "-o", metavar="FILE", required=True, help="Save the revised model here. It may be MODEL.")
@options.report
@options.as_json
@heading("The rows")
@options.target
@option("--exposure", "COLUMN", "The exposure, if not named as in training.")
@option("--duration", "COLUMN", "The time to the event or to censoring, if not named as in training.")
@options.weights
@options.weight_kind
@option("--groups", "COLUMN", "Rows that share this value are held out together.")
@option("--time", "COLUMN", "Validate on rows that are later by this column, by period.")
@options.by
@heading("Reading the file")
@options.reads_a_table
@options.labels
@plain_failures()
def revise(**arguments: Any) -> None:
    """Change a saved model with no new search, on its training rows or on new ones, and say what that costs."""
    from marginwise.cli.revising import run_revise

    run_revise(**arguments)

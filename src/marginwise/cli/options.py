"""The arguments and options that several commands share."""

from collections.abc import Callable
from functools import wraps
from typing import Any, TypeAlias, get_args

import click

from marginwise.readers.options import ReadOptions
from marginwise.tables.columns import DateOrder, Decimal

Command: TypeAlias = Callable[..., None]
Decorator: TypeAlias = Callable[[Command], Command]

#: For the end of a command's help.
FILE_FORMATS = (
    "FILE is CSV or other delimited text, a workbook, Parquet, ARFF, Stata, SAS, SPSS or LIBSVM, or - for standard "
    "input. A folder, or a pattern in quotes, is read as one partitioned table."
)


def option(
    names: str, metavar: str, text: str, kind: type | click.ParamType = str, default: object = None
) -> Decorator:
    """``names`` are separated by spaces. One with no dash is the command's parameter."""
    return click.option(*names.split(), metavar=metavar, help=text, type=kind, default=default)


def required(name: str, metavar: str, text: str) -> Decorator:
    return click.option(name, metavar=metavar, help=text, required=True)


def repeated(names: str, metavar: str, text: str, kind: type = str) -> Decorator:
    return click.option(*names.split(), type=kind, metavar=metavar, help=f"{text} May be repeated.", multiple=True)


def flag(names: str, text: str) -> Decorator:
    return click.option(*names.split(), help=text, is_flag=True)


def choice(name: str, choices: tuple[str, ...], text: str, default: str | None = None) -> Decorator:
    return click.option(name, help=text, type=click.Choice(choices), default=default, show_default=True)


model_file = click.argument("model_path", metavar="MODEL")
table_file = click.argument("path", metavar="FILE")
as_json = flag("--json as_json", "Print the result as JSON.")
report = option("--report", "FILE", "Write a self-contained HTML report.")
output = option("--output -o", "FILE", "Write to this file instead of standard output.")
target = option("--target", "COLUMN", "The target column, if its name differs from training.")
weights = option("--weights", "COLUMN", "The column of sample weights.")
weight_kind = choice(
    "--weight-kind",
    ("auto", "frequency", "sampling"),
    "With frequency, a row of weight k counts as k observations. With sampling, it counts as one.",
    "auto",
)
scheduler = option("--scheduler", "ADDRESS", "Run on this Dask cluster, whose workers must see the same files.")
by = repeated("--by", "COLUMN", "Also evaluate each subgroup of this column.")
coverage = option("--coverage", "P", "For regression, add a prediction interval with this coverage.", float)
exposure = option("--exposure", "COLUMN", "For a rate, multiply the prediction by this exposure column.")
horizons = repeated("--horizon horizons", "T", "For survival, predict the risk at this time.", float)

# Beneath `reads_a_table`, these two join its other options.
letter_case = choice(
    "--letter-case", ("keep", "ignore"), "Whether levels that differ only in case, such as Aa and AA, are distinct."
)
labels = option("--labels", "FILE", "Take the target from this table of sample names and labels.")

_READING = (
    option("--sheet", "NAME", "The sheet of a workbook."),
    option("--encoding", "NAME", "The text encoding, such as cp1251, if it is not detected."),
    option("--delimiter", "CHAR", "The field separator, or 'space' for any run of whitespace."),
    flag("--no-header", "The file has no header. The columns are named column1, column2, ..."),
    option("--header-rows", "N", "The number of header rows.", click.IntRange(min=0)),
    choice("--decimal", get_args(Decimal), "The decimal mark, if it is ambiguous."),
    choice("--dates", get_args(DateOrder), "The order of day, month and year, if it is ambiguous."),
    repeated("--missing", "WORD", "Another word or code for a missing value."),
    flag("--keep-sentinels", "Treat a repeated outlying value, such as -999, as real and not as missing."),
    flag("--transpose", "The file has a row for each input and a column for each sample."),
)


def reads_a_table(command: Command) -> Command:
    """Add the options for reading a table. The command gets them together, as ``reading``."""

    @wraps(command)
    def with_reading(*, no_header: bool, **arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in ReadOptions.__dataclass_fields__ if name in arguments}
        if no_header:
            if given["header_rows"]:
                raise click.BadParameter("--no-header cannot be combined with --header-rows.")
            given["header_rows"] = 0
        command(reading=ReadOptions(**given), **arguments)

    decorated: Command = with_reading
    for add in reversed(_READING):
        decorated = add(decorated)
    return decorated

"""Commands and their options. The work is imported late, so that help and usage errors come at once."""

import gc
import os
import sys
from typing import Annotated, Any, Literal

import typer

from marginwise import __version__
from marginwise.cli.terminal import Stopped, plain_failures, show
from marginwise.readers.options import ReadOptions
from marginwise.tables.columns import DateOrder, Decimal

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)


def _option(metavar: str | None, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text, show_default=False)


ModelFile = Annotated[str, typer.Argument(metavar="MODEL", help="A model file.")]
Table = Annotated[
    str,
    typer.Argument(
        metavar="FILE", help="Text, a workbook, Parquet, ARFF, Stata, SAS, SPSS or LIBSVM; - for standard input."
    ),
]
Json = Annotated[bool, _option(None, "Print the result as JSON.", "--json")]
ReportFile = Annotated[str | None, _option("FILE", "Write a report as one web page.")]
Sheet = Annotated[str | None, _option("NAME", "The sheet of a workbook.")]
Encoding = Annotated[str | None, _option("NAME", "The text encoding, such as cp1252.")]
Delimiter = Annotated[str | None, _option("CHAR", "What separates the fields; 'space' for any run of spaces.")]
NoHeader = Annotated[
    bool, _option(None, "The first row holds values. The columns are column1, column2, ...", "--no-header")
]
HeaderRows = Annotated[
    int | None, typer.Option(metavar="N", min=0, help="How many rows the header has.", show_default=False)
]
DecimalMark = Annotated[Decimal | None, _option(None, "The decimal mark, if the file does not show it.")]
Dates = Annotated[DateOrder | None, _option(None, "Day, month or year first, if the file does not show it.")]
LetterCase = Annotated[Literal["keep", "ignore"] | None, _option(None, "Whether Aa and AA are different values.")]
Missing = Annotated[list[str] | None, _option("WORD", "Another way to write a gap. May be repeated.")]
Transpose = Annotated[
    bool, _option(None, "The file has a row for each input and a column for each sample.", "--transpose")
]
Labels = Annotated[str | None, _option("FILE", "Take the target from this table of sample names and labels.")]
Target = Annotated[str | None, _option("COLUMN", "The true labels, if not named as in training.")]
Weights = Annotated[str | None, _option("COLUMN", "How much each row counts.")]
By = Annotated[list[str] | None, _option("COLUMN", "Also measure each subgroup of this column. May be repeated.")]


def _reading(arguments: dict[str, Any]) -> ReadOptions:
    """The reading options among a command's arguments."""
    given = {name: arguments[name] for name in ReadOptions.__dataclass_fields__ if name in arguments}
    given["missing"] = tuple(given["missing"] or ())
    if arguments["no_header"]:
        if given["header_rows"]:
            raise typer.BadParameter("--no-header cannot be combined with --header-rows.")
        given["header_rows"] = 0
    return ReadOptions(**given)


def _version(is_asked: bool) -> None:
    if is_asked:
        show(f"marginwise {__version__}")
        raise typer.Exit


@app.callback()
def options(
    version: Annotated[
        bool, typer.Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Models that are a short formula, tune themselves, and can say "undecided"."""


@app.command()
def demo(report: ReportFile = None) -> None:
    """Learn a three-measurement formula from scikit-learn's breast cancer data."""
    with plain_failures():
        from marginwise.cli.training import run_demo

        run_demo(report)


@app.command()
def fit(
    train: Table,
    target: Annotated[str, _option("COLUMN", "The column to predict.")],
    test: Annotated[str | None, _option("FILE", "Also measure the model on these rows.")] = None,
    output: Annotated[str | None, _option("FILE", "Save the model as JSON.", "--output", "-o")] = None,
    report: ReportFile = None,
    as_json: Json = False,
    classes: Annotated[str | None, _option("A,B", "Use only the rows of these classes.")] = None,
    drop: Annotated[list[str] | None, _option("COLUMN", "Ignore a column. May be repeated.")] = None,
    categorical: Annotated[list[str] | None, _option("COLUMN", "Read a column as codes. May be repeated.")] = None,
    groups: Annotated[str | None, _option("COLUMN", "Rows that share this value are held out together.")] = None,
    weights: Weights = None,
    time: Annotated[str | None, _option("COLUMN", "Validate on rows that are later by this column, by period.")] = None,
    by: By = None,
    yardstick: Annotated[
        bool, _option(None, "Compare with logistic regression and boosting on the same folds.", "--yardstick")
    ] = False,
    allow: Annotated[
        list[str] | None, _option("COLUMN", "Learn from a column that looks like an identifier. May be repeated.")
    ] = None,
    all_rows: Annotated[bool, typer.Option("--all-rows", help="Do not sample a file of millions of rows.")] = False,
    max_features: Annotated[int | None, _option("K", "Read at most this many columns.")] = None,
    max_terms: Annotated[
        str, _option("K", "At most this many terms; auto by default; none for the l1 fit as it is.")
    ] = "auto",
    positive: Annotated[str | None, _option("CLASS", "The class that the score and the measures speak of.")] = None,
    min_sensitivity: Annotated[
        float | None, _option("S", "Set the threshold to find this share of that class.")
    ] = None,
    min_specificity: Annotated[float | None, _option("S", "... or to clear this share of the other class.")] = None,
    increasing: Annotated[
        list[str] | None,
        _option("COLUMN", "The number, or the positive class's risk, never falls as this rises. May be repeated."),
    ] = None,
    decreasing: Annotated[list[str] | None, _option("COLUMN", "... or never rises. May be repeated.")] = None,
    ordered: Annotated[
        list[str] | None, _option("COLUMN=A,B", "A category's levels, lowest first, for a direction. May be repeated.")
    ] = None,
    keep: Annotated[list[str] | None, _option("COLUMN", "Always have this in the formula. May be repeated.")] = None,
    knots: Annotated[list[str] | None, _option("COLUMN=A,B", "Cut a column only here. May be repeated.")] = None,
    scorecard: Annotated[bool, _option(None, "Make a card of whole points, on a credit scale.", "--scorecard")] = False,
    max_points: Annotated[int | None, _option("P", "Make a clinical score, with at most P points a band.")] = None,
    points_to_double: Annotated[float | None, _option("P", "The points that double a card's odds; 20.")] = None,
    base_points: Annotated[float | None, _option("P", "The total at the base odds; 600.")] = None,
    base_odds: Annotated[float | None, _option("O", "The odds against the positive class there; 50.")] = None,
    loss: Annotated[
        Literal["logistic", "hinge", "squared", "huber", "absolute", "quantile"] | None,
        _option(None, "The first two are for classes, and the others for a number. By default logistic or squared."),
    ] = None,
    quantile: Annotated[float | None, _option("Q", "Predict this quantile of a number, such as 0.9.")] = None,
    dictionary: Annotated[
        Literal["auto", "linear", "additive", "pairwise"], typer.Option(help="The kind of terms.")
    ] = "auto",
    multiclass: Annotated[
        Literal["auto", "ovo", "ovr", "multi_hinge"] | None,
        _option(None, "The scheme for many classes; auto by default."),
    ] = None,
    selection: Annotated[
        Literal["cv", "holdout", "vfold", "efron", "rademacher", "subsample"], typer.Option(help="How to tune.")
    ] = "cv",
    costs: Annotated[str | None, _option("FILE", "A cost table: true classes in rows, predicted in columns.")] = None,
    reject_cost: Annotated[float | None, _option("C", "What leaving a row undecided costs; a mistake is 1.")] = None,
    max_reject_rate: Annotated[float | None, _option("F", "Leave at most this share undecided.")] = None,
    max_error: Annotated[float | None, _option("R", "Certify this error among the decided rows.")] = None,
    confidence: Annotated[float | None, _option("P", "Of that certificate; 0.95.")] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="For the split into folds.")] = 0,
    jobs: Annotated[int, _option("N", "How many cores to use. All by default.")] = -1,
    scheduler: Annotated[str | None, _option("ADDRESS", "Run the fits on this Dask cluster.")] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    no_header: NoHeader = False,
    header_rows: HeaderRows = None,
    decimal: DecimalMark = None,
    dates: Dates = None,
    letter_case: LetterCase = None,
    missing: Missing = None,
    transpose: Transpose = False,
    labels: Labels = None,
) -> None:
    """Learn a formula from a table, and say how good it is."""
    reading = _reading(locals())
    with plain_failures():
        from marginwise.cli import names
        from marginwise.cli.models import ModelOptions
        from marginwise.cli.training import Files, Roles, run_fit
        from marginwise.readers.roles import RoleNames

        cuts = names.lists_by_column("--knots", knots or ())
        asked = ModelOptions.of(
            loss=loss,
            quantile=quantile,
            dictionary=dictionary,
            multiclass=multiclass,
            selection=selection,
            n_jobs=jobs,
            random_state=seed,
            max_terms=int(max_terms) if max_terms.isdecimal() else max_terms.lower(),
            max_features=max_features,
            allow=allow,
            keep=keep,
            monotone=names.directions(increasing or (), decreasing or ()) or None,
            knots={name: list(map(names.number_or_text, own)) for name, own in cuts.items()} or None,
            classes=classes,
            positive=positive,
            costs=costs,
            reject_cost=reject_cost,
            max_reject_rate=max_reject_rate,
            max_error=max_error,
            confidence=confidence,
            min_sensitivity=min_sensitivity,
            min_specificity=min_specificity,
            yardstick=yardstick,
            scorecard=scorecard,
            max_points=max_points,
            points_to_double=points_to_double,
            base_points=base_points,
            base_odds=base_odds,
        )
        # A certificate takes no weights, and gains from every row.
        all_rows = all_rows or max_error is not None
        orders = names.lists_by_column("--ordered", ordered or ())
        of_rows = RoleNames(weights, groups, time, by or ())
        roles = Roles(classes, drop or (), categorical or (), of_rows, all_rows, positive, orders)
        files = Files(train, test, costs, output, report)
        run_fit(asked, files, reading, target, roles, scheduler, as_json=as_json, yardstick=yardstick)


@app.command()
def predict(
    model: ModelFile,
    file: Table,
    output: Annotated[str | None, _option("FILE", "Write here and not to standard output.", "--output", "-o")] = None,
    id_column: Annotated[str | None, _option("COLUMN", "Carry this column through.", "--id")] = None,
    explain: Annotated[bool, _option(None, "Add the three main reasons against each row.", "--explain")] = False,
    against: Annotated[str | None, _option("CLASS", "Give the reasons for this class instead.")] = None,
    coverage: Annotated[
        float | None, _option("P", "For a number, add an interval that holds this share of rows.")
    ] = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    no_header: NoHeader = False,
    header_rows: HeaderRows = None,
    decimal: DecimalMark = None,
    dates: Dates = None,
    missing: Missing = None,
    transpose: Transpose = False,
) -> None:
    """Write each row's prediction, whether it is rejected, its probabilities and a note on unusual values, as CSV."""
    reading = _reading(locals())
    with plain_failures():
        from marginwise.cli.applying import run_predict

        run_predict(model, file, reading, output, id_column, explain or against is not None, against, coverage)


@app.command()
def monitor(
    model: ModelFile,
    file: Table,
    as_json: Json = False,
    report: ReportFile = None,
    target: Target = None,
    weights: Weights = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    no_header: NoHeader = False,
    header_rows: HeaderRows = None,
    decimal: DecimalMark = None,
    dates: Dates = None,
    missing: Missing = None,
    transpose: Transpose = False,
) -> None:
    """Compare new rows with the training rows, and if they have labels, the measures with their estimates."""
    reading = _reading(locals())
    with plain_failures():
        from marginwise.cli.monitoring import run_monitor

        run_monitor(model, file, reading, target, weights, report, as_json)


@app.command()
def evaluate(
    model: ModelFile,
    file: Table,
    as_json: Json = False,
    target: Target = None,
    weights: Weights = None,
    groups: Annotated[str | None, _option("COLUMN", "Rows that share this value are not independent.")] = None,
    time: Annotated[str | None, _option("COLUMN", "Also measure each period of this column.")] = None,
    by: By = None,
    sheet: Sheet = None,
    encoding: Encoding = None,
    delimiter: Delimiter = None,
    no_header: NoHeader = False,
    header_rows: HeaderRows = None,
    decimal: DecimalMark = None,
    dates: Dates = None,
    missing: Missing = None,
    transpose: Transpose = False,
    labels: Labels = None,
) -> None:
    """Measure a saved model on labelled rows."""
    reading = _reading(locals())
    with plain_failures():
        from marginwise.cli.applying import run_evaluate
        from marginwise.readers.roles import RoleNames

        run_evaluate(model, file, reading, target, RoleNames(weights, groups, time, by or ()), as_json)


@app.command()
def export(
    model: ModelFile,
    to: Annotated[Literal["sql", "python", "excel", "onnx"], _option(None, "What to write.")],
    output: Annotated[str | None, _option("FILE", "Write here and not to standard output.", "--output", "-o")] = None,
    dialect: Annotated[str | None, _option("NAME", "The database that the SQL is for.")] = None,
    table: Annotated[str | None, _option("NAME", "The table that the SQL reads.")] = None,
    keys: Annotated[list[str] | None, _option("COLUMN", "Carry this column through. May be repeated.", "--id")] = None,
) -> None:
    """Write a saved model's formula as SQL, a Python module, a workbook or an ONNX graph."""
    with plain_failures():
        from marginwise.cli.exporting import run_export

        run_export(model, to, output, dialect, table, keys or [])


@app.command(name="show")
def show_model(model: ModelFile) -> None:
    """Print a saved model in full."""
    with plain_failures():
        from marginwise.report.text import any_model_text
        from marginwise.storage.files import load

        show(any_model_text(load(model)))


def main() -> None:
    # A name that the terminal's encoding lacks is spelled out, and is no reason to fail.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Most of a short run would go to collecting garbage among the objects of NumPy, SciPy and Numba.
    gc.set_threshold(200_000, 20, 50)
    try:
        app(prog_name="marginwise")
    except Stopped as stop:
        # Leaving at once spares a wait for busy threads, and a second failure in flushing a broken output.
        os._exit(int(stop.code or 1))
    finally:
        gc.freeze()

"""The options of ``marginwise fit``."""

from typing import TYPE_CHECKING, Any

import click

from marginwise.cli import options
from marginwise.cli.headings import CommandWithHeadings, heading
from marginwise.cli.options import choice, flag, option, repeated, required
from marginwise.cli.terminal import plain_failures
from marginwise.readers.options import ReadOptions

if TYPE_CHECKING:
    from marginwise.tables.counts import WeightKind


@click.command(cls=CommandWithHeadings, epilog=options.FILE_FORMATS)
@options.table_file
@heading("The target")
@required("--target", "COLUMN", "The column to predict.")
@option("--positive", "CLASS", "The positive class, or for survival the value that marks an event.")
@option("--classes", "A,B", "Use only the rows of these classes.")
@option("--exposure", "COLUMN", "The exposure, such as years insured. Fits a rate per unit of it.")
@option("--duration", "COLUMN", "The time to the event or to censoring. Fits a survival model.")
@option("--horizon", "T", "For survival, the time at which risks are evaluated and reported.", float)
@choice(
    "--loss",
    ("logistic", "hinge", "squared", "huber", "absolute", "quantile", "poisson", "gamma", "tweedie"),
    "logistic and hinge are for classification, and the others for regression. The default is logistic for classes, "
    "squared for a numeric target, and poisson with --exposure.",
)
@option("--quantile", "Q", "Predict this quantile of the target, such as 0.9.", float)
@option("--power", "P", "The Tweedie variance power, between 1 and 2.  [default: 1.5]", float)
@choice(
    "--link",
    ("auto", "identity", "log"),
    "The link function of a regression. With log, effects are multiplicative.  [default: auto]",
)
@choice(
    "--multiclass",
    ("auto", "ordinal", "ovo", "ovr", "multi_hinge"),
    "The multiclass strategy. ordinal is the proportional odds model.  [default: auto]",
)
@heading("Output")
@option("--output -o", "FILE", "Save the model as JSON.")
@options.report
@options.as_json
@heading("The columns")
@repeated("--drop", "COLUMN", "Ignore a column.")
@repeated("--categorical", "COLUMN", "Treat a column as categorical.")
@repeated(
    "--ordered",
    "COLUMN=A,B",
    "The order of a column's levels, lowest first, for a monotonic constraint or an ordinal target.",
)
@repeated("--allow", "COLUMN", "Use a column even if it looks like an identifier or a follow-up time.")
@heading("The rows")
@options.weights
@options.weight_kind
@option("--groups", "COLUMN", "Group labels: rows of one group stay in the same fold.")
@option("--time", "COLUMN", "Validate in time: train on earlier periods, and test on later ones.")
@heading("The formula")
@option(
    "--max-terms",
    "K",
    "The maximum number of terms, or none for the unpruned l1-penalized fit.  [default: auto]",
    default="auto",
)
@option("--max-features", "K", "The maximum number of input columns.", int)
@repeated("--keep", "COLUMN", "Force this column into the formula, unpenalized.")
@repeated(
    "--increasing",
    "COLUMN",
    "Monotonic constraint: the prediction, or the probability of the positive class, never falls as this column rises.",
)
@repeated("--decreasing", "COLUMN", "Monotonic constraint: it never rises as this column rises.")
@repeated("--knots", "COLUMN=A,B", "The only knots (cut points) allowed for a column.")
@choice(
    "--dictionary",
    ("auto", "linear", "additive", "pairwise"),
    "The candidate terms: linear effects, additive shapes, or also pairwise interactions.",
    "auto",
)
@heading("Scorecards")
@flag("--scorecard", "Fit a credit scorecard, with integer points.")
@option("--max-points", "P", "Fit a clinical risk score, with at most P points per band.", int)
@option("--points-to-double", "P", "The points to double the odds (PDO).  [default: 20]", float)
@option("--base-points", "P", "The total points at the base odds.  [default: 600]", float)
@option("--base-odds", "O", "The odds against the positive class at the base points.  [default: 50]", float)
@option("--min-band-share", "S", "The minimum fraction of the rows in a band.  [default: 0.02]", float)
@heading("Decisions")
@option("--costs", "FILE", "A cost matrix: true classes in rows, predicted in columns.")
@option("--min-sensitivity", "S", "Use the highest threshold whose expected sensitivity is at least S.", float)
@option("--min-specificity", "S", "Use the lowest threshold whose expected specificity is at least S.", float)
@option("--reject-cost", "C", "The cost of rejecting a row (leaving it undecided), where an error costs 1.", float)
@option("--max-reject-rate", "F", "The maximum fraction of rows that are rejected.", float)
@option("--max-error", "R", "Certify that the error rate on decided rows is at most R.", float)
@option("--confidence", "P", "The confidence level for --max-error.  [default: 0.95]", float)
@heading("Validation")
@option("--test", "FILE", "Also evaluate the model on this test set.")
@options.by
@flag("--yardstick", "Compare with baseline models (logistic regression and gradient boosting) on the same folds.")
@flag("--intervals", "Give confidence intervals for the effects of all selected columns, not only those of --keep.")
@choice(
    "--selection",
    ("cv", "holdout", "vfold", "efron", "rademacher", "subsample"),
    "The method of model selection.",
    "cv",
)
@option("--seed random_state", "N", "The random seed.  [default: 0]", int, 0)
@heading("Computing")
@option("--jobs n_jobs", "N", "The maximum number of cores.  [default: all]", int, -1)
@options.scheduler
@heading("Reading the file")
@options.reads_a_table
@options.letter_case
@options.labels
def fit(
    *,
    path: str,
    reading: ReadOptions,
    target: str,
    test: str | None,
    output: str | None,
    report: str | None,
    as_json: bool,
    drop: tuple[str, ...],
    categorical: tuple[str, ...],
    groups: str | None,
    weights: str | None,
    weight_kind: "WeightKind",
    time: str | None,
    by: tuple[str, ...],
    allow: tuple[str, ...],
    max_terms: str,
    increasing: tuple[str, ...],
    decreasing: tuple[str, ...],
    ordered: tuple[str, ...],
    keep: tuple[str, ...],
    knots: tuple[str, ...],
    scheduler: str | None,
    intervals: bool,
    **of_model: Any,
) -> None:
    """Fit a formula to a table, and estimate its performance."""
    with plain_failures():
        from marginwise.cli import names
        from marginwise.cli.models import ModelOptions
        from marginwise.cli.training import Files, Roles, run_fit
        from marginwise.readers.roles import RoleNames

        cuts = names.lists_by_column("--knots", knots)
        asked = ModelOptions.of(
            max_terms=int(max_terms) if max_terms.isdecimal() else max_terms.lower(),
            allow=list(allow) or None,
            keep=list(keep) or None,
            monotone=names.monotone(increasing, decreasing) or None,
            knots={name: list(map(names.number_or_text, own)) for name, own in cuts.items()} or None,
            **of_model,
        )
        orders = names.lists_by_column("--ordered", ordered)
        of_rows = RoleNames(weights, groups, time, by, weight_kind, of_model["exposure"], of_model["duration"])
        roles = Roles(of_model["classes"], drop, categorical, of_rows, of_model["positive"], orders)
        files = Files(path, test, of_model["costs"], output, report)
        run_fit(
            asked,
            files,
            reading,
            target,
            roles,
            scheduler,
            as_json=as_json,
            yardstick=of_model["yardstick"],
            intervals=intervals,
        )

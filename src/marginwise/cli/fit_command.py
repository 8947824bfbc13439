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
@option("--positive", "CLASS", "The class that the score and the measures speak of, or the mark of an event.")
@option("--classes", "A,B", "Use only the rows of these classes.")
@option("--exposure", "COLUMN", "The target is a total over this, such as years insured. Learn its rate.")
@option("--duration", "COLUMN", "The time to the event or to censoring. Learn a survival model.")
@option("--horizon", "T", "For survival, the time by which risks are measured and shown.", float)
@choice(
    "--loss",
    ("logistic", "hinge", "squared", "huber", "absolute", "quantile", "poisson", "gamma", "tweedie"),
    "The first two are for classes, and the others for a number. By default logistic, squared or poisson.",
)
@option("--quantile", "Q", "Predict this quantile of a number, such as 0.9.", float)
@option("--power", "P", "Of the Tweedie loss, between 1 and 2; 1.5.", float)
@choice("--link", ("auto", "identity", "log"), "For a number. Under log each term multiplies it; auto by default.")
@choice(
    "--multiclass", ("auto", "ordinal", "ovo", "ovr", "multi_hinge"), "The scheme for many classes; auto by default."
)
@heading("Output")
@option("--output -o", "FILE", "Save the model as JSON.")
@options.report
@options.as_json
@heading("The columns")
@repeated("--drop", "COLUMN", "Ignore a column.")
@repeated("--categorical", "COLUMN", "Read a column as codes.")
@repeated("--ordered", "COLUMN=A,B", "A category's levels, lowest first: for a direction, or of the target.")
@repeated("--allow", "COLUMN", "Learn from a column that looks like an identifier or follow-up time.")
@heading("The rows")
@options.weights
@options.weight_kind
@option("--groups", "COLUMN", "Rows that share this value are held out together.")
@option("--time", "COLUMN", "Validate on rows that are later by this column, by period.")
@heading("The formula")
@option("--max-terms", "K", "At most this many terms; auto by default; none for the l1 fit as it is.", default="auto")
@option("--max-features", "K", "Read at most this many columns.", int)
@repeated("--keep", "COLUMN", "Always have this in the formula.")
@repeated("--increasing", "COLUMN", "The prediction, or the positive class's risk, never falls as this rises.")
@repeated("--decreasing", "COLUMN", "... or never rises.")
@repeated("--knots", "COLUMN=A,B", "Cut a column only here.")
@choice("--dictionary", ("auto", "linear", "additive", "pairwise"), "The kind of terms.", "auto")
@heading("A card")
@flag("--scorecard", "Make a card of whole points, on a credit scale.")
@option("--max-points", "P", "Make a clinical score, with at most P points a band.", int)
@option("--points-to-double", "P", "The points that double a card's odds; 20.", float)
@option("--base-points", "P", "The total at the base odds; 600.", float)
@option("--base-odds", "O", "The odds against the positive class there; 50.", float)
@option("--min-band-share", "S", "The least share of the rows in a card's band; 0.02.", float)
@heading("Decisions")
@option("--costs", "FILE", "A cost table: true classes in rows, predicted in columns.")
@option("--min-sensitivity", "S", "Set the threshold to find this share of that class.", float)
@option("--min-specificity", "S", "... or to clear this share of the other class.", float)
@option("--reject-cost", "C", "What leaving a row undecided costs; a mistake is 1.", float)
@option("--max-reject-rate", "F", "Leave at most this share undecided.", float)
@option("--max-error", "R", "Certify this error among the decided rows.", float)
@option("--confidence", "P", "Of that certificate; 0.95.", float)
@heading("Validation")
@option("--test", "FILE", "Also measure the model on these rows.")
@options.by
@flag("--yardstick", "Compare with logistic regression and boosting on the same folds.")
@flag("--intervals", "Give the effects of chosen columns intervals too. Kept ones always have them.")
@choice("--selection", ("cv", "holdout", "vfold", "efron", "rademacher", "subsample"), "How to tune.", "cv")
@option("--seed random_state", "N", "For the split into folds; 0.", int, 0)
@heading("Computing")
@option("--jobs n_jobs", "N", "The most cores to use. All by default.", int, -1)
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
    """Learn a formula from a table, and say how good it is."""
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
            monotone=names.directions(increasing, decreasing) or None,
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

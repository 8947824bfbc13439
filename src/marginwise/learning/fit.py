"""The whole fit. Each step is a function of the last one's result, and changes nothing in it."""

import warnings

from marginwise.learning.assess.results import Assessor, Findings, Result, assess
from marginwise.learning.data.options import Options
from marginwise.learning.data.rows import Examples
from marginwise.learning.data.tall import TallTable, tall_table_of
from marginwise.learning.finish.formulas import Drafted, count_inputs, draft_all, finish
from marginwise.learning.prepare import prepare
from marginwise.learning.reference.candidates import Candidates
from marginwise.learning.reference.choice import choose_reference
from marginwise.learning.shorten.frontier import shorten
from marginwise.learning.targets.base import Target
from marginwise.support.memory import reuse_freed_memory
from marginwise.support.parallel import one_blas_thread, sharing


def _search(examples: Examples, target: Target, options: Options) -> tuple[Candidates, Drafted]:
    # Screen the columns, deal the rows into folds, and bin the table.
    problem = prepare(examples, target, options)
    with sharing(problem.table.codes):
        # Follow l1 paths on all rows and on each fold, and choose the point with the least held-out loss.
        candidates = choose_reference(problem)
        # Find the few terms that come nearest to that point's predictions, again on all rows and on each fold.
        frontier = shorten(candidates, count_inputs)
    # Write those terms on the columns' own values, move their knots and simplify them.
    return candidates, draft_all(frontier)


def _search_tall(table: TallTable, target: Target, options: Options) -> tuple[Candidates, Drafted]:
    """With the table's own two passes, and one to settle a file's columns, it makes eight at most."""
    # A table that is not tall need not compile these.
    from marginwise.learning.tall.amending import amended, with_points_of_all_rows
    from marginwise.learning.tall.draws import draw
    from marginwise.learning.tall.review import review

    candidates, drafted = _search(draw(table, target, options), target, options)
    if options.scale is not None:
        return candidates, with_points_of_all_rows(table, drafted, most_passes=2)
    # Price every factor and product on all rows.
    found = review(table, candidates, drafted)
    if found.guide is None:
        return candidates, amended(table, drafted, found, most_passes=3)
    # Some term would pay whose rows the sample lacks. Take them in, and go round again.
    with warnings.catch_warnings(action="ignore"):
        candidates, drafted = _search(draw(table, target, options, found.guide), target, options)
    return candidates, amended(table, drafted, review(table, candidates, drafted), most_passes=1)


def fit(data: Examples | TallTable, target: Target, options: Options, assessor: Assessor[Findings]) -> Result[Findings]:
    reuse_freed_memory()
    with one_blas_thread:
        # Neither an l1 fit as it is nor margins that were trained to reject can be refitted on other rows.
        table = tall_table_of(data, options, may_sample=options.is_shortened and target.trained_to_reject() is None)
        if table is not None:
            candidates, drafted = _search_tall(table, target, options)
        else:
            assert isinstance(data, Examples)
            candidates, drafted = _search(data, target, options)
        # Round the coefficients, and judge the folds' formulas on the rows that they have not seen.
        return assess(candidates, finish(drafted), assessor)

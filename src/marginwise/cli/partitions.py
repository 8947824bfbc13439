"""Files in partitions, on their way to an estimator."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from tempfile import TemporaryDirectory
from typing import Any

from marginwise.estimators.arguments import Arguments
from marginwise.estimators.partitioned import FirstLook
from marginwise.readers.labelled import Labelled
from marginwise.readers.partitions import Room
from marginwise.readers.schema import Schema
from marginwise.support.partitions import Partitions


@contextmanager
def temporary_room(n_jobs: int | None = -1) -> Iterator[Room]:
    """The folder is for this user alone, and goes when the command ends."""
    with TemporaryDirectory(prefix="marginwise-", ignore_cleanup_errors=True) as folder:
        yield Room(folder, n_jobs)


def checked_blocks(digest: Labelled, check: Callable[[Labelled], None]) -> Partitions[Arguments]:
    """All the rows, each block checked while it knows its lines, and with any orders that the digest was given."""
    assert digest.blocks is not None
    orders = {name: dtype for name, dtype in digest.X.dtypes.items() if getattr(dtype, "ordered", False)}
    y_type = digest.y.dtype

    def arguments_of(block: Labelled) -> Arguments:
        check(block)
        y = block.y.astype(y_type) if getattr(y_type, "ordered", False) else block.y
        given = block._replace(X=block.X.astype(orders) if orders else block.X, y=y).arguments()
        return Arguments(**{name: value for name, value in given.items() if name in Arguments._fields})

    return digest.blocks.map(arguments_of)


def evaluation_arguments(rows: Labelled, check: Callable[[Labelled], None]) -> dict[str, Any]:
    check(rows)
    if rows.blocks is None:
        return rows.arguments()
    return {"X": checked_blocks(rows, check), "y": None, "weight_kind": rows.facts.weight_kind}


def with_counts_of(look: FirstLook, schema: Schema) -> Schema:
    """A digest shows what a column holds, but not how many missing values and levels."""
    fields = []
    for field in schema.fields:
        if tally := look.census.inputs.get(field.name):
            n_levels = max(field.n_levels, len(tally.counts)) if field.kind == "category" else 0
            field = replace(field, n_gaps=tally.n_missing, n_levels=n_levels)
        fields.append(field)
    return replace(schema, fields=fields)

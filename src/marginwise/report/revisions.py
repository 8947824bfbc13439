"""The log of a model's revisions, for a page, a terminal and JSON."""

from typing import Any

from marginwise.formula.revisions import Revision
from marginwise.report.grid import Cell, Grid, Table
from marginwise.support.text import counted, percent


def _cost(revision: Revision) -> Cell:
    if (change := revision.loss_change) is None:
        return Cell("not measured")
    value, low, high = (f"{one + 0.0:+.4f}" for one in (change.value, change.low, change.high))
    return Cell(value, f"{low} to {high}")


def revision_table(revisions: list[Revision]) -> Table | None:
    if not revisions:
        return None
    has_decisions = any(revision.flipped is not None for revision in revisions)
    lines = []
    for number, revision in enumerate(revisions, start=1):
        what = Cell(f"{number}. {' '.join(revision.changes)}", f"On {counted(revision.n_rows, 'row')}.")
        flipped = Cell("" if revision.flipped is None else percent(revision.flipped))
        lines.append([what, _cost(revision), *[flipped] * has_decisions])
    header = ["Change", f"Change in held-out {revisions[0].loss_name}", *["Decisions flipped"] * has_decisions]
    note = (
        "Each is compared with the model before it. A positive change is worse, and the small figures are its 95% "
        "interval."
    )
    return Table("Revisions", Grid(header, lines), note)


def revision_notes(revisions: list[Revision]) -> list[str]:
    """Each once, with the numbers of the revisions that it belongs to."""
    numbers: dict[str, list[str]] = {}
    for number, revision in enumerate(revisions, start=1):
        for note in revision.notes:
            numbers.setdefault(note, []).append(str(number))
    return [note if len(revisions) == 1 else f"({', '.join(own)}) {note}" for note, own in numbers.items()]


def revision_cautions(revisions: list[Revision]) -> list[str]:
    if not revisions or revisions[-1].loss_change is not None:
        return []
    return ["The model was recalibrated to a given rate, with no labels. Its estimates are those from before that."]


def revision_records(revisions: list[Revision]) -> list[dict[str, Any]]:
    records = []
    for revision in revisions:
        change = revision.loss_change
        cost = {"loss_change": change and change.value, "loss_change_interval": change and [change.low, change.high]}
        records.append(vars(revision) | cost)
    return records

"""Certified points, stored small until Python fetches them."""

from marginwise.solvers.simplex.compiled.audit import Sheet
from marginwise.solvers.simplex.compiled.bundle import Bundle
from marginwise.solvers.simplex.compiled.jit import inner, kernel
from marginwise.solvers.simplex.compiled.lanes import FLAGS, flag_bits
from marginwise.solvers.simplex.compiled.products import Places
from marginwise.solvers.simplex.compiled.state import Compressed, Records
from marginwise.support.arrays import Floats, Ints


class Harvest(Bundle):
    totals: Floats  # as in `Sheet`
    coefs: Compressed
    #: For each point: its row of `bases`, where its `rows` start and stop, and where its `rests` start.
    duals: Ints
    bases: Ints  # packed bits
    rows: Places
    rests: Floats
    n_points: int = 0
    n_bases: int = 0
    n_rows: int = 0
    n_rests: int = 0


@inner
def has_room(harvest: Harvest, count: int, n_rows: int, n_columns: int) -> bool:
    """Whether any batch of ``count`` points would fit."""
    return (
        harvest.n_points + count <= len(harvest.totals)
        and harvest.coefs.starts[harvest.n_points] + count * n_columns <= harvest.coefs.values.size
        and harvest.n_bases < len(harvest.bases)
        and harvest.n_rests + count * n_rows <= min(harvest.rests.size, harvest.rows.size)
    )


@kernel
def collect(harvest: Harvest, records: Records, sheet: Sheet) -> None:
    """Append the certified candidates."""
    coefs, first_row, n_rest = harvest.coefs, harvest.n_rows, sheet.n_rest
    for word in range(harvest.bases.shape[1]):
        harvest.bases[harvest.n_bases, word] = flag_bits(sheet.in_base, FLAGS * word)
    for i in range(n_rest):
        harvest.rows[first_row + i] = sheet.rows[i]
    for at in range(sheet.n_certified):
        point = harvest.n_points + at
        size, place = coefs.starts[point], harvest.duals[point]
        for total in range(sheet.totals.shape[1]):
            harvest.totals[point, total] = sheet.totals[at, total]
        for entry in range(records.coefs.starts[at], records.coefs.starts[at + 1]):
            coefs.places[size], coefs.values[size] = records.coefs.places[entry], records.coefs.values[entry]
            size += 1
        coefs.starts[point + 1] = size
        place[0], place[1], place[2], place[3] = harvest.n_bases, first_row, first_row + n_rest, harvest.n_rests
        for i in range(n_rest):
            harvest.rests[place[3] + i] = records.duals[at, sheet.rows[i]]
        harvest.n_rests += n_rest
    harvest.n_points += sheet.n_certified
    harvest.n_bases += 1
    harvest.n_rows += n_rest

"""Certified points, stored compactly until Python fetches them."""

from marginwise.solvers.simplex.compiled.certificate_check import CertificateCheck
from marginwise.solvers.simplex.compiled.jit import entry_point, inner
from marginwise.solvers.simplex.compiled.lanes import FLAGS, flag_bits
from marginwise.solvers.simplex.compiled.products import Indices
from marginwise.solvers.simplex.compiled.state import Candidates, Compressed
from marginwise.solvers.simplex.compiled.structs import Struct
from marginwise.support.arrays import Floats, Ints

# Columns of `CertifiedPoints.dual_offsets`: a point's row of `bases`, where its `rows` start and stop, and where
# its `rests` start.
N_OFFSETS = 4
BASE, ROWS_START, ROWS_STOP, REST_START = range(N_OFFSETS)


class CertifiedPoints(Struct):
    """Duals are split as in `CertificateCheck`. The points of one batch share a base and the rows of their rests."""

    totals: Floats
    coefs: Compressed
    dual_offsets: Ints
    bases: Ints  # packed bits
    rows: Indices
    rests: Floats
    n_points: int = 0
    n_bases: int = 0
    n_rows: int = 0
    n_rests: int = 0


@inner
def has_capacity(points: CertifiedPoints, count: int, n_rows: int, n_columns: int) -> bool:
    """Whether any batch of ``count`` points would fit."""
    return (
        points.n_points + count <= len(points.totals)
        and points.coefs.starts[points.n_points] + count * n_columns <= points.coefs.values.size
        and points.n_bases < len(points.bases)
        and points.n_rests + count * n_rows <= min(points.rests.size, points.rows.size)
    )


@entry_point
def append_certified(points: CertifiedPoints, candidates: Candidates, check: CertificateCheck) -> None:
    coefs = points.coefs
    first_row = points.n_rows
    n_rest = check.n_rest
    for word in range(points.bases.shape[1]):
        points.bases[points.n_bases, word] = flag_bits(check.in_base, FLAGS * word)
    for i in range(n_rest):
        points.rows[first_row + i] = check.rows[i]
    for candidate in range(check.n_certified):
        point = points.n_points + candidate
        for total in range(check.totals.shape[1]):
            points.totals[point, total] = check.totals[candidate, total]

        size = coefs.starts[point]
        for entry in range(candidates.coefs.starts[candidate], candidates.coefs.starts[candidate + 1]):
            coefs.indices[size] = candidates.coefs.indices[entry]
            coefs.values[size] = candidates.coefs.values[entry]
            size += 1
        coefs.starts[point + 1] = size

        offsets = points.dual_offsets[point]
        offsets[BASE] = points.n_bases
        offsets[ROWS_START] = first_row
        offsets[ROWS_STOP] = first_row + n_rest
        offsets[REST_START] = points.n_rests
        rest = points.rests[points.n_rests :]
        for i in range(n_rest):
            rest[i] = candidates.duals[candidate, check.rows[i]]
        points.n_rests += n_rest
    points.n_points += check.n_certified
    points.n_bases += 1
    points.n_rows += n_rest

"""Whether a revised formula still obeys its monotonic constraints."""

from collections.abc import Mapping

import numpy as np

from marginwise.formula.spreads import knots_of
from marginwise.learning.revise.editing import Editor
from marginwise.solvers.newton.signs import within

#: Sums of round coefficients differ by less than this share only through rounding.
_TIE = 1e-9


def _breach(name: str, what: str) -> ValueError:
    return ValueError(f"The revision would break the monotonic constraint of {name!r}, {what}.")


def require_monotone(editor: Editor, directions: Mapping[str, int]) -> None:
    """``directions`` are those of the formula's own score.

    A column's own terms are judged by their sum. A product or a ratio has to have the right sign by itself.
    """
    draft, columns = editor.draft(), editor.columns()
    for name in directions.keys() & columns.keys():
        column, signs = columns[name], draft.signs({name: directions[name]})
        for term, is_wrong in zip(draft.terms, (within(signs, draft.coefs) != draft.coefs)[1:], strict=True):
            if is_wrong.any() and len(term.columns) > 1:
                raise _breach(name, f"since {term.name} would have the wrong sign")
        own = [
            (term, coefs) for term, coefs in zip(draft.terms, draft.coefs[1:], strict=True) if term.columns == (name,)
        ]
        x = np.arange(len(column.levels), dtype=np.float64)
        if column.kind != "category":
            x = np.unique(knots_of(factor for term, _ in own for factor in term.factors))
        effects = np.zeros(x.size)
        for term, coefs in own:
            effects += coefs.item() * np.prod([factor.values(x) for factor in term.factors], axis=0)
        if (directions[name] * np.diff(effects) < -_TIE * np.abs(effects).max(initial=0.0)).any():
            raise _breach(name, "whose effect would go the other way over part of its range")

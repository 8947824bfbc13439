"""Tidying and folding text in targets that can only replace characters or match patterns."""

from collections.abc import Iterator, Sequence

from marginwise.export.expressions import Fold, Name
from marginwise.export.program import Step

#: A space, as RE2 and Java write it.
SPACE_PATTERN = r"[\s\p{Z}]"
#: What counts as a space with no regular expressions: tab, line breaks, the no-break spaces and the ideographic one.
COMMON_SPACES = "\t\n\r\u00a0\u202f\u3000"
#: SQLite's parser overflows on some thirty nested calls.
_MOST_REPLACEMENTS = 12


def with_short_folds(steps: Sequence[Step]) -> Iterator[Step]:
    """The same steps, with a `Fold` of many letters taken in several.

    Lower case comes between the parts, and may change a letter before its turn, but only to one that folds alike.
    """
    for step in steps:
        fold = step.expression
        if not isinstance(fold, Fold):
            yield step
            continue
        subject = fold.subject
        # A letter that folds to several, as the dotted capital I does, is one that lower case could spoil.
        letters = tuple(sorted(fold.letters, key=lambda pair: -len(pair[1])))
        while len(letters) > _MOST_REPLACEMENTS:
            name = f"{step.name}__{len(letters)}"  # No other name has two underscores together.
            yield Step(name, Fold(subject, letters[:_MOST_REPLACEMENTS]), step.stage)
            subject, letters = Name(name), letters[_MOST_REPLACEMENTS:]
        yield step._replace(expression=Fold(subject, letters))

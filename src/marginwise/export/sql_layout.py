"""Line breaks for a query that SQLGlot wrote on one line. Only the spaces between its tokens change.

SQLGlot's own layout gives each item of a long list a line, and each bracket three.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from sqlglot import TokenType, tokenize

_WIDTH = 120
_INDENT = "  "


class _Word(NamedTuple):
    """A token with the spaces and the comment that follow it, and how many brackets and CASEs stand open around it."""

    text: str
    kind: TokenType
    depth: int


class _Line(NamedTuple):
    indent: int
    words: list[_Word]

    @property
    def text(self) -> str:
        return _INDENT * self.indent + "".join(word.text for word in self.words).rstrip(" ")


def _words(sql: str, dialect: str) -> Iterator[_Word]:
    tokens = tokenize(sql, dialect)
    starts = [token.start for token in tokens]
    depth = 0
    for token, start, end in zip(tokens, starts, [*starts[1:], len(sql)], strict=True):
        depth -= token.token_type in (TokenType.R_PAREN, TokenType.END)
        yield _Word(sql[start:end], token.token_type, depth)
        depth += token.token_type in (TokenType.L_PAREN, TokenType.CASE)


def _clauses(words: Sequence[_Word]) -> list[_Line]:
    """A line for each SELECT, each of its columns and its FROM."""
    lines = [_Line(0, [words[0]])]
    select_depth = 1  # Of the common table expressions, and then 0 for the final SELECT.
    for before, word in pairwise(words):
        if word.kind == TokenType.SELECT and word.depth == 0:
            select_depth = 0
        is_in_select = before.depth == select_depth
        if word.depth == select_depth and word.kind in (TokenType.SELECT, TokenType.FROM):
            lines.append(_Line(select_depth, []))
        elif word.depth < select_depth and word.kind == TokenType.R_PAREN:
            lines.append(_Line(0, []))
        elif is_in_select and before.kind in (TokenType.SELECT, TokenType.COMMA) and word.kind != TokenType.STAR:
            lines.append(_Line(select_depth + 1, []))
        lines[-1].words.append(word)
    return lines


def _is_joint(word: _Word) -> bool:
    """Whether it starts a branch of a CASE, or a term of a sum that stands in no brackets."""
    if word.kind in (TokenType.PLUS, TokenType.DASH):  # The sign of a number has no space after it.
        return word.text.endswith(" ") and word.depth <= 1
    return word.kind in (TokenType.WHEN, TokenType.ELSE)


def _split(line: _Line) -> list[_Line]:
    """A long CASE gets a line for each branch, and a long sum one for each term."""
    if len(line.text) <= _WIDTH:
        return [line]
    joints = [word for word in line.words[1:] if _is_joint(word)]
    depth = min((word.depth for word in joints), default=None)
    lines = [_Line(line.indent, [line.words[0]])]
    for word in line.words[1:]:
        if word.depth == depth and _is_joint(word):
            lines.append(_Line(line.indent + 1, []))
        elif word.kind == TokenType.END and word.depth + 1 == depth:
            lines.append(_Line(line.indent, []))
        lines[-1].words.append(word)
    return lines


def _wrapped(line: _Line) -> list[_Line]:
    """What is still too long is broken after a comma, an AND or an OR."""
    phrases: list[list[_Word]] = [[]]
    for word in line.words:
        phrases[-1].append(word)
        if word.kind in (TokenType.COMMA, TokenType.AND, TokenType.OR):
            phrases.append([])
    lines = [_Line(line.indent, phrases[0])]
    for phrase in filter(None, phrases[1:]):
        longer = _Line(lines[-1].indent, lines[-1].words + phrase)
        if len(longer.text) <= _WIDTH:
            lines[-1] = longer
        else:
            lines.append(_Line(line.indent + 2, phrase))
    return lines


def laid_out(sql: str, dialect: str) -> str:
    """``sql`` is a SELECT with common table expressions."""
    clauses = _clauses(list(_words(sql, dialect)))
    parts = [part for clause in clauses for part in _split(clause)]
    return "\n".join(line.text for part in parts for line in _wrapped(part))

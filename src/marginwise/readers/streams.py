"""Bytes from a file or standard input, unzipped, and as text."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, BinaryIO

from bs4 import UnicodeDammit

#: The opening of a file, from which its format and encoding are told.
_OPENING = 1 << 20
#: In characters. A million columns fit.
MAX_LINE = 1 << 26


class Opened(io.RawIOBase):
    """A stream whose ``opening`` can be looked at first, even if it is a pipe."""

    def __init__(self, stream: Any) -> None:
        self.opening: bytes = stream.read(_OPENING)
        self._again, self._stream = io.BytesIO(self.opening), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return self._again.readinto(buffer) or int(self._stream.readinto(buffer))

    def seekable_copy(self) -> BinaryIO:
        """The whole content from its start, in memory only if it cannot be read again."""
        if self._stream.seekable():
            self._stream.seek(0)
            return self._stream
        return io.BytesIO(self.readall())


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_bytes(path: str) -> Iterator[Opened]:
    with ExitStack() as stack:
        try:
            opened = Opened(sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb")))
            if opened.opening.startswith(b"\x1f\x8b"):
                opened = Opened(io.BufferedReader(Opened(gzip.GzipFile(fileobj=io.BufferedReader(opened)))))
            yield opened
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{display_name(path)} is a damaged or incomplete gzip file.") from error


def text_lines(opened: Opened, name: str, encoding: str | None) -> Iterator[str]:
    """The encoding is told from the opening. The rest must agree with it."""
    if encoding is None:
        sample = opened.opening
        if len(sample) == _OPENING:
            # End on a whole character: before a line break, and on an even length for UTF-16.
            sample = sample[: max(sample.rfind(b"\n"), sample.rfind(b"\r"), 0)]
            sample += b"\n" * (len(sample) % 2)
        encoding = UnicodeDammit(sample, user_encodings=["utf-8", "cp1252"]).original_encoding or "utf-8"
    try:
        text = io.TextIOWrapper(io.BufferedReader(opened), codecs.lookup(encoding).name, newline="")
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None
    binary = ValueError(f"{name} is binary, not a table. If it is text, name its encoding with --encoding.")
    try:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE), ""), 1):
            if "\0" in line:
                raise binary
            if len(line) == MAX_LINE:
                raise ValueError(f"Line {number} of {name} is longer than the limit of {MAX_LINE:,} characters.")
            yield line.removeprefix("\ufeff") if number == 1 else line
    except UnicodeError:
        if b"\0" in opened.opening and not encoding.lower().startswith(("utf-16", "utf-32")):
            raise binary from None
        raise ValueError(
            f"{name} has a byte that is not valid {encoding}. Name its encoding with --encoding."
        ) from None

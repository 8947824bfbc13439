"""Bytes from a file or standard input, unzipped, and as text."""

import codecs
import gzip
import io
import re
import sys
import zlib
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import islice
from typing import TYPE_CHECKING, BinaryIO, Self, cast

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

#: The opening of a file, from which its format and encoding are detected.
_OPENING = 1 << 20
#: In characters. A million columns fit.
MAX_LINE = 1 << 26
#: The encodings that are detected. A table has too few words to distinguish other single-byte ones from Windows-1252.
_UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")
_LEGACY = ("cp1252", "gb18030", "big5hkscs", "cp932", "euc_jis_2004", "euc_kr")
_NUMBERS_AND_DELIMITERS = re.compile(rb"[,;\t\r\n][\d.,;\t\r\n-]*")


class Opened(io.RawIOBase):
    """A stream whose ``opening`` can be looked at first, even if it is a pipe."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self.opening: bytes = stream.read(_OPENING)
        self._again, self._stream = io.BytesIO(self.opening), stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        return self._again.readinto(buffer) or int(self._stream.readinto(buffer))

    def seekable_copy(self) -> BinaryIO:
        """The whole content from its start, in memory only if it cannot be read again."""
        if self._stream.seekable():
            self._stream.seek(0)
            return cast(BinaryIO, self._stream)
        return io.BytesIO(self.readall())


def display_name(path: str) -> str:
    return "standard input" if path == "-" else path


@contextmanager
def open_bytes(path: str) -> Iterator[Opened]:
    with ExitStack() as stack:
        try:
            stream = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            opened = Opened(cast(io.BufferedIOBase, stream))
            if opened.opening.startswith(b"\x1f\x8b"):
                opened = Opened(io.BufferedReader(Opened(gzip.GzipFile(fileobj=io.BufferedReader(opened)))))
            yield opened
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise ValueError(f"{display_name(path)} is a damaged or incomplete gzip file.") from error


def codec_name(encoding: str) -> str:
    """Python's own name for an encoding."""
    try:
        "".encode(encoding)  # This refuses codecs that are not for text, such as base64.
        return codecs.lookup(encoding).name
    except LookupError:
        raise ValueError(f"--encoding {encoding} is not a known text encoding.") from None


def _encoding_of(opening: bytes, remembered: str | None) -> str:
    """Where the training file had a legacy encoding, a new file is in that or in Unicode."""
    import chardet

    # The library weighs every byte, so a table's numbers would drown its few words. UTF-16 must keep its pairs.
    words = opening if b"\0" in opening else _NUMBERS_AND_DELIMITERS.sub(b" ", opening)
    legacy = None if remembered is None or remembered.startswith("utf") else remembered
    candidates = _UNICODE if legacy else _UNICODE + _LEGACY
    found = chardet.detect(
        words, max_bytes=_OPENING, include_encodings=candidates, no_match_encoding=None, compat_names=False
    )
    encoding = found["encoding"] or legacy or "utf-8"
    return "utf-8" if encoding == "ascii" else encoding  # Other characters may come after the opening.


class TextLines:
    """A file's text, a line or a block of lines at a time. Unless its encoding is given, it is detected."""

    def __init__(self, opened: Opened, name: str, encoding: str | None, remembered: str | None = None) -> None:
        self.name, self._opening = name, opened.opening
        self.encoding = codec_name(encoding or _encoding_of(opened.opening, remembered))
        self._text = io.TextIOWrapper(io.BufferedReader(opened), self.encoding, newline="")
        #: Lines that come before the rest of the file.
        self.waiting = deque([self._read(0).removeprefix("\ufeff")])

    def _read(self, size: int) -> str:
        """That many characters, and the rest of the line."""
        binary = ValueError(
            f"{self.name} has NUL bytes, so it is binary, not a table. If it is text, remove them, or name its "
            "encoding with --encoding."
        )
        try:
            start = self._text.read(size)
            rest = self._text.readline(MAX_LINE)
        except UnicodeError:
            if b"\0" in self._opening and not self.encoding.startswith(("utf-16", "utf-32")):
                raise binary from None
            raise ValueError(
                f"{self.name} has a byte that is not valid {self.encoding}. Name its encoding with --encoding."
            ) from None
        if "\0" in start or "\0" in rest:
            raise binary
        if len(rest) == MAX_LINE:
            raise ValueError(f"{self.name} has a line that is longer than the limit of {MAX_LINE:,} characters.")
        return start + rest

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> str:
        line = self.waiting.popleft() if self.waiting else self._read(0)
        if not line:
            raise StopIteration
        return line

    def give_back(self, lines: Sequence[str]) -> None:
        """Have these lines read again."""
        self.waiting.extendleft(reversed(lines))

    def peek(self, count: int) -> list[str]:
        lines = list(islice(self, count))
        self.give_back(lines)
        return lines

    def block(self, size: int) -> str:
        """Whole lines of about this many characters, or "" at the end of the file."""
        waiting = "".join(self.waiting)
        self.waiting.clear()
        return waiting + self._read(max(size - len(waiting), 0))

"""Writing: whole or not at all, never over an input, and with users' text kept as text."""

import os
import re
import secrets
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

_NUMBER = re.compile(r"[-+](\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?|[-+]")


def check_outputs(outputs: Sequence[str | None], inputs: Sequence[str | None]) -> None:
    """Refuse before any work a path that is an input, is named twice, or cannot be written."""
    taken = [Path(path) for path in inputs if path]
    for output in (Path(path) for path in outputs if path and path != "-"):
        for other in taken:
            is_same = (
                output.samefile(other) if output.exists() and other.exists() else output.resolve() == other.resolve()
            )
            if is_same or (str(other) == "-" and output.is_file() and os.path.samestat(output.stat(), os.fstat(0))):
                raise ValueError(f"{output} is already an input or an output of this command. Choose another name.")
        if output.is_dir():
            raise ValueError(f"{output} is a folder. Give the name of a file.")
        if not output.exists() and not os.access(output.resolve().parent, os.W_OK | os.X_OK):
            raise ValueError(f"Cannot write {output}: its folder does not exist, or is not writable.")
        taken.append(output)


@contextmanager
def writing(path: str | os.PathLike[str]) -> Iterator[TextIO]:
    """A text file that takes the place of ``path`` only once it is complete and on the disk."""
    target = Path(path)
    is_device = target.exists() and not target.is_file()
    target = target if is_device else target.resolve()
    draft = target if is_device else target.with_name(f".{target.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with open(draft, "w" if is_device else "x", encoding="utf-8", newline="") as file:
            if target.is_file():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            if not is_device:
                os.fsync(file.fileno())
        if not is_device:
            draft.replace(target)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)


def spreadsheet_text(text: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running text as a formula. Numbers need none."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(text) else text

"""What the terminal sees: results, notes, progress, and every failure as one line."""

import re
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NoReturn

from marginwise.support.output import writing
from marginwise.support.progress import report_progress, watching
from marginwise.support.text import printable

BAD_INPUT, FAILURE, INTERRUPTED = 2, 1, 130


class Stopped(SystemExit):
    """A command failed, and has said why."""


class Unfinished(Exception):
    """A step failed through no fault of the input."""


def show(text: str) -> None:
    print(printable(text), flush=True)


def notify(text: str) -> None:
    """Notes go to standard error, so that results can be piped."""
    print(printable(text), file=sys.stderr, flush=True)


def _in_option_names(message: str) -> str:
    """The library's messages name its parameters. A column of the same name stands in quotes, and is kept."""
    message = re.sub(r"(?<![\w'])cost_matrix\b", "--costs", message)
    message = re.sub(r"(?<![\w'])sample_weight\b", "--weights", message)
    message = re.sub(r"\btime(?= cannot be combined)|(?<=combined with )time\b", "--time", message)
    parameters = r"(?<![\w'])(max_(error|features|terms|reject_rate)|min_(sensitivity|specificity)|reject_cost)\b"
    return re.sub(parameters, lambda name: f"--{name[0].replace('_', '-')}", message)


def _stop(message: str, status: int) -> NoReturn:
    notify(_in_option_names(" ".join(message.splitlines())))
    raise Stopped(status)


@contextmanager
def plain_failures() -> Iterator[None]:
    try:
        yield
        sys.stdout.flush()
    except KeyboardInterrupt:
        _stop("Stopped.", INTERRUPTED)
    except BrokenPipeError:
        _stop("Error: the output pipe was closed before everything was written.", FAILURE)
    except OSError as error:
        is_path = isinstance(error, FileNotFoundError | IsADirectoryError | NotADirectoryError | PermissionError)
        place = f"{error.filename}: " if error.filename else ""
        _stop(f"Error: {place}{error.strerror or error}.", BAD_INPUT if is_path else FAILURE)
    except ValueError as error:
        _stop(f"Error: {error}", BAD_INPUT)
    except (ArithmeticError, MemoryError, Unfinished) as error:
        _stop(f"Error: {str(error) or 'there is not enough memory.'}", FAILURE)


@contextmanager
def warnings_as_notes() -> Iterator[list[str]]:
    """Print each warning once as a note, and collect them."""
    notes: list[str] = []

    def note(message: Any, *_: Any) -> None:
        if str(message) not in notes:
            notes.append(str(message))
            notify(_in_option_names(f"Note: {message}"))

    with warnings.catch_warnings():
        # A note is part of the output, whatever PYTHONWARNINGS says.
        warnings.filterwarnings("always", category=UserWarning, module="marginwise")
        warnings.showwarning = note  # type: ignore[assignment]
        yield notes


def write_report(draw: Callable[[], str], path: str) -> None:
    with warnings_as_notes(), progress():
        report_progress("Drawing the report")
        try:
            page = draw()
        except OSError:
            raise
        except Exception as error:  # Drawing can fail in as many ways as the plotting library has.
            raise Unfinished(f"the report could not be drawn ({type(error).__name__}: {error}).") from error
        with writing(path) as file:
            file.write(page)
    notify(f"Wrote the report to {path}.")


@contextmanager
def announcing_compilation() -> Iterator[None]:
    from numba.core import event

    class Announcer(event.Listener):
        has_spoken = False

        def on_start(self, _: Any) -> None:
            if not self.has_spoken:
                self.has_spoken = True
                notify(
                    "Compiling on first use. This takes a few seconds (up to 30 for the hinge loss), and is then "
                    "cached."
                )

        def on_end(self, _: Any) -> None:
            """Numba requires this method; the end of one function is not worth a line."""

    with event.install_listener("numba:compile", Announcer()):
        yield


@contextmanager
def progress() -> Iterator[None]:
    """On a terminal, show a bar for each stage of the work."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    console = Console(stderr=True, markup=False, highlight=False, emoji=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Reading", total=None)

        def update(stage: str, done: int, total: int | None) -> None:
            # One more step stands for judging the fits, and keeps the clock running until the next stage.
            bar.update(task, description=stage, completed=done, total=total and total + 1)

        with watching(update):
            yield

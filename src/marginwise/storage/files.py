"""The model file: versioned JSON with a checksum, and no code."""

import hashlib
import json
import os
from typing import Any, TypeAlias

import msgspec

from marginwise import __version__
from marginwise.formula import Formula
from marginwise.formula.drift import Baseline
from marginwise.storage import format_2
from marginwise.storage.entries import Plain
from marginwise.storage.estimator_entry import EstimatorEntry
from marginwise.storage.formula_entry import FormulaEntry
from marginwise.storage.sources import SourceEntry, set_source, source_of
from marginwise.storage.writer import Writer
from marginwise.support.output import writing

FORMAT_VERSION = 3

FilePath: TypeAlias = str | os.PathLike[str]


class Content(Plain):
    """What stands under the file's key "model"."""

    saved: EstimatorEntry | FormulaEntry
    source: SourceEntry | None


def checksum(content: object) -> str:
    """Of the content and not of its layout, so that a change of line ends or indentation does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def _fault(error: Exception) -> str:
    return str(error).replace("`$", "`model")  # msgspec calls the root "$".


def save(model: object, path: FilePath, *, allow_training_rows: bool = False) -> None:
    """Write a fitted marginwise estimator, a pipeline of them or a `Formula` to a JSON file, atomically.

    A third-party estimator or a function inside the model is refused. So are training rows, which kernel
    models hold, unless ``allow_training_rows`` is true.
    """
    saved: EstimatorEntry | FormulaEntry
    if isinstance(model, Formula):
        saved = FormulaEntry.of(model)
    else:
        from sklearn.utils.validation import check_is_fitted

        saved = Writer(allow_training_rows).estimator(model, "model")
        check_is_fitted(model)
    source = source_of(model)
    source_entry = None if source is None else SourceEntry.of(source)
    content = msgspec.to_builtins(Content(saved, source_entry), enc_hook=lambda numpy_scalar: numpy_scalar.item())
    try:
        msgspec.convert(content, Content)  # A file that would not open is never written.
    except msgspec.ValidationError as error:
        raise ValueError(f"Cannot save the model: {_fault(error)}.") from None
    header = {"format": "marginwise model", "format_version": FORMAT_VERSION, "written_by": __version__}
    with writing(path) as file:
        file.write(json.dumps({**header, "checksum": checksum(content), "model": content}, allow_nan=False) + "\n")


def _document(path: FilePath) -> tuple[int, Any]:
    """The file's format version, and its content."""
    with open(path, "rb") as file:
        try:
            document = json.load(file)
        except (ValueError, RecursionError):
            raise ValueError(f"{path} is not a model file, or is truncated: it is not valid JSON.") from None
    if not isinstance(document, dict) or document.get("format") != "marginwise model":
        raise ValueError(f"{path} is not a marginwise model file: its `format` does not say so.")
    version = document.get("format_version")
    if type(version) is not int or version < 1:
        raise ValueError(f"{path} was edited or damaged after it was saved: its `format_version` is {version!r}.")
    if version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the version {FORMAT_VERSION} that this "
            "release reads. Upgrade marginwise."
        )
    if document.get("checksum") != checksum(document.get("model")):
        raise ValueError(f"{path} was edited or damaged after it was saved: its `checksum` does not match its `model`.")
    return version, document.get("model")


def _migrated(content: Any, version: int) -> Any:
    """The content in the current format, by way of each format after its own."""
    if version <= 1:
        from marginwise.storage import format_1

        content = format_1.migrate(content)
    if version <= 2:
        content = format_2.migrate(content)
    return content


class ModelFile:
    """A file that has been read and checked. Its formula can be had without scikit-learn."""

    def __init__(self, path: FilePath) -> None:
        self._path = path
        version, content = _document(path)
        #: Says that the fields in a message are not under the names that the file has for them.
        self._as_migrated = ""
        try:
            content = _migrated(content, version)
            if version < FORMAT_VERSION:
                self._as_migrated = f", as migrated to format {FORMAT_VERSION}"
            checked = msgspec.convert(content, Content)
        except (msgspec.ValidationError, ValueError, OverflowError, RecursionError) as error:
            raise self._invalid(error) from None
        self._saved = checked.saved
        self.source = None if checked.source is None else checked.source.build()

    def _invalid(self, error: Exception) -> ValueError:
        return ValueError(f"{self._path} does not hold a valid model{self._as_migrated}: {_fault(error)}.")

    def _with_source(self, formula: Formula) -> Formula:
        if self.source is not None:
            set_source(formula, self.source)
        return formula

    def formula(self) -> Formula | None:
        """None for a model that has none."""
        entry = self._saved if isinstance(self._saved, FormulaEntry) else getattr(self._saved.fitted, "formula", None)
        return None if entry is None else self._with_source(entry.build())

    @property
    def has_estimates(self) -> bool:
        """Whether it holds an estimator that learns a short formula."""
        return isinstance(self._saved, EstimatorEntry) and hasattr(self._saved.fitted, "baseline")

    def baseline(self) -> Baseline | None:
        """The counts of the training rows that monitoring needs. None for a model that kept none."""
        entry = getattr(getattr(self._saved, "fitted", None), "baseline", None)
        return None if entry is None else entry.build()

    def model(self) -> Any:
        if isinstance(self._saved, FormulaEntry):
            return self.formula()
        try:
            model = self._saved.build_fitted("model.saved")
        except (ValueError, OverflowError) as error:
            raise self._invalid(error) from None
        if "formula_" in vars(model):
            self._with_source(model.formula_)
        return model


def load(path: FilePath) -> Any:
    """Read what `save` or ``marginwise fit`` wrote, in this or any earlier release. It predicts as it did then."""
    return ModelFile(path).model()


def load_formula(path: FilePath) -> Formula:
    """Read just the `Formula` of a saved model. That imports neither scikit-learn nor Numba."""
    formula = ModelFile(path).formula()
    if formula is None:
        raise ValueError(f"The model in {path} has no formula. Use load.")
    return formula

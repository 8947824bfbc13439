"""The model file: versioned JSON with a checksum, and no code."""

import hashlib
import json
import os
from typing import Any

from sklearn.utils.validation import check_is_fitted

from marginwise import __version__
from marginwise.storage.codec import decode, encode
from marginwise.support.output import writing

FORMAT_VERSION = 1


def _checksum(content: Any) -> str:
    """Of the content and not of its layout, so that a change of line ends or indentation does no harm."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def save(model: Any, path: str | os.PathLike[str], *, allow_training_rows: bool = False) -> None:
    """Write a fitted marginwise estimator, or a pipeline of them, to a JSON file, whole or not at all.

    A foreign estimator or a function inside the model is refused. So are training rows, which kernel
    models hold, unless ``allow_training_rows`` is true.
    """
    content = encode(model, allow_training_rows)
    check_is_fitted(model)
    header = {"format": "marginwise model", "format_version": FORMAT_VERSION, "written_by": __version__}
    with writing(path) as file:
        file.write(json.dumps({**header, "checksum": _checksum(content), "model": content}, allow_nan=False) + "\n")


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` or ``marginwise fit`` wrote. It predicts exactly as it did then."""
    with open(path, "rb") as file:
        try:
            document = json.load(file)
        except (ValueError, RecursionError):
            raise ValueError(f"{path} is not a model file, or was cut short: it is not valid JSON.") from None
    if not isinstance(document, dict) or document.get("format") != "marginwise model":
        raise ValueError(f"{path} is not a marginwise model file.")
    version = document.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{path} has format version {version}, which is newer than the version {FORMAT_VERSION} that this "
            "release reads. Upgrade marginwise."
        )
    if version != FORMAT_VERSION or document.get("checksum") != _checksum(document.get("model")):
        raise ValueError(f"{path} was edited or damaged after it was saved: its version or checksum does not match.")
    try:
        model = decode(document["model"])
        check_is_fitted(model)
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError) as error:
        raise ValueError(f"{path} does not hold a valid model ({error}).") from None
    return model

"""The functions with which an exported module reads a row. Their source is copied into it.

Their names start with an underscore, as no step's does.
"""

import math
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import Any

from marginwise.tables.spellings import MISSING_AMONG_NUMBERS


def _plain(value: Any) -> Any:
    """A NumPy float of single or half precision is the decimal that it prints as."""
    return float(str(value)) if type(value).__name__ in ("float32", "float16") else value


def _text(value: object) -> str:
    """A cell as text. An empty one is "", and 1.0 is "1"."""
    value = _plain(value)
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value)


def _tidy(value: object) -> str:
    """A cell as text without stray spaces, with accents composed, and with plain forms for full-width ones."""
    plain_forms = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)} | {0x200B: None}
    return " ".join(unicodedata.normalize("NFC", _text(value)).translate(plain_forms).split())


def _is_missing(value: object, words: tuple[str, ...]) -> bool:
    text = _tidy(value)
    return text.lower() in MISSING_AMONG_NUMBERS or text in words


def _number(
    row: dict[str, Any],
    name: str,
    words: tuple[str, ...] = (),
    codes: tuple[float, ...] = (),
    seconds_per_unit: int = 0,
) -> float:
    """NaN for a missing value, which ``words`` and ``codes`` mark too. A duration is counted in its column's unit."""
    value = _plain(row[name])
    if _is_missing(value, words):
        return math.nan
    if isinstance(value, timedelta) and seconds_per_unit:
        return value.total_seconds() / seconds_per_unit
    if isinstance(value, str):
        value = {"false": 0, "true": 1}.get(value.strip().lower(), value)
    try:
        number = float(value)
    except (TypeError, ValueError):
        raise ValueError(f"Column {name!r} needs a plain number, and holds {value!r}.") from None
    if not math.isfinite(number):
        raise ValueError(f"Column {name!r} has an infinite value.")
    return math.nan if number in codes else number


def _days(row: dict[str, Any], name: str, words: tuple[str, ...] = ()) -> float:
    """Days since 1970, or NaN for a missing value. A time with no zone is in UTC."""
    value = row[name]
    if _is_missing(value, words):
        return math.nan
    try:
        moment = datetime.fromisoformat(str(value).strip())
    except ValueError:
        raise ValueError(f"Column {name!r} needs a date such as 2024-12-31, and holds {value!r}.") from None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() / 86_400

"""The ways in which people write one number, one date, or nothing."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime
from decimal import Decimal
from typing import Any, NamedTuple

from dateutil import parser

#: In lower case. In a text column "none" and "nil" are levels.
MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "n.a", "nan", "-nan", "null", "(null)", "<na>", "nat", "missing", "(blank)", "\\n"}
    | {"?", ".", "..", "-", "--", "---", "\u2013", "\u2014"}
    | {"#n/a", "#na", "#null!", "#div/0!", "#value!", "#ref!", "#num!", "#name?"}
)
MISSING_AMONG_NUMBERS = MISSING | {"none", "nil"}

_CURRENCY = r"(?:[A-Z]{0,2}\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|kr\.?|zł)"
_NUMBER = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+])? ?(?P<before>{_CURRENCY})? ?(?P<inner>[-+(])?"
    r"(?P<digits>[0-9][0-9.,' \u2019]*?|[.,][0-9]+)(?:[eE](?P<power>[-+]?[0-9]{1,4}))?"
    rf" ?(?P<after>%|{_CURRENCY})?(?P<close>[-)])?"
)


def _grouped(separator: str, mark: str) -> re.Pattern[str]:
    """Digits in groups of three, or in India's groups of two, and then perhaps a fraction."""
    thousands = rf"[1-9]\d{{0,2}}(?:[{separator}' \u2019]\d{{3}})+|[1-9]\d?(?:,\d\d)+{separator}\d{{3}}"
    return re.compile(rf"(?P<whole>{thousands}|\d*)(?:[{mark}](?P<fraction>\d*))?")


_STYLES = {"point": _grouped(",", "."), "comma": _grouped(r"\.", ",")}


class Reading(NamedTuple):
    """What a cell means under each convention that it fits."""

    values: Mapping[str, float]
    unit: str = ""  # a per cent or currency sign

    @property
    def is_ambiguous(self) -> bool:
        return len(set(self.values.values())) > 1


def read_number(cell: Any, text: str) -> Reading | None:
    """``text`` is the tidied cell. A per cent sign divides by 100."""
    if isinstance(cell, int | float | Decimal) and not isinstance(cell, bool):
        return Reading(dict.fromkeys(_STYLES, float(cell)))
    text = text.replace("\u2212", "-").replace("\u2013", "-")
    if text.lower().lstrip("+-") in ("inf", "infinity"):
        return Reading(dict.fromkeys(_STYLES, float(text)))
    match = _NUMBER.fullmatch(text) if len(text) < 400 else None
    if not match or bool(match["open"] or match["inner"] == "(") != (match["close"] == ")"):
        return None
    is_negative = "-" in (match["sign"], match["inner"]) or match["close"]
    power = int(match["power"] or 0) - 2 * (match["after"] == "%")
    values = {}
    for style, pattern in _STYLES.items():
        if parts := pattern.fullmatch(match["digits"]):
            whole = re.sub(r"\D", "", parts["whole"])
            values[style] = float(f"{'-' if is_negative else ''}0{whole}.{parts['fraction'] or 0}e{power}")
    return Reading(values, match["before"] or match["after"] or "") if values else None


_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"(?:(?P<year_first>\d{4}[-/.]\d\d?[-/.]\d\d?)"
    r"|(?P<first>\d\d?)(?P<mark>[-/.]) ?(?P<second>\d\d?)(?P=mark) ?(?:\d\d){1,2}"
    rf"|(?:[a-z]+,? )?(?:\d\d?[a-z]{{0,2}}\.?[- /]?{_MONTH}|{_MONTH} \d\d?[a-z]{{0,2}}),?[- /]?(?:\d\d){{1,2}})"
    r"(?:,?[ T]\d\d?:\d\d[\d:.]* ?(?:[ap]m)? ?(?:Z|UTC|[-+][\d:]+)?)?",
    re.IGNORECASE,
)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


class _TwoDigitYears(parser.parserinfo):
    """As spreadsheets read them: 1930 to 2029. The library's own rule moves with today's date."""

    def convertyear(self, year: int, century_specified: bool = False) -> int:
        return year if year >= 100 or century_specified else year + (2000 if year < 30 else 1900)


_DATE_PARSER = parser.parser(_TwoDigitYears())


def _seconds(moment: date) -> float:
    if not isinstance(moment, datetime):
        moment = datetime(moment.year, moment.month, moment.day)
    return ((moment if moment.tzinfo else moment.replace(tzinfo=UTC)) - _EPOCH).total_seconds()


def read_date(cell: Any, text: str) -> Reading | None:
    """In seconds since 1970. With dots the day comes first."""
    if isinstance(cell, date):
        return Reading(dict.fromkeys(("dmy", "mdy"), _seconds(cell)))
    match = _DATE.fullmatch(text)
    if not match:
        return None
    try:
        if not match["first"] or match["mark"] == ".":
            is_iso = text[4:5] == text[7:8] == "-" and text[8:10].isdigit() and len(text) in (10, 19)
            moment = (
                datetime.fromisoformat(text) if is_iso else _DATE_PARSER.parse(text, dayfirst=not match["year_first"])
            )
            return Reading(dict.fromkeys(("dmy", "mdy"), _seconds(moment)))
        orders = [order for order, month in (("dmy", match["second"]), ("mdy", match["first"])) if int(month) <= 12]
        values = {order: _seconds(_DATE_PARSER.parse(text, dayfirst=order == "dmy")) for order in orders}
    except (ValueError, OverflowError):
        return None
    return Reading(values) if values else None

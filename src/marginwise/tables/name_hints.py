"""What a column's name suggests that it holds. Only whole words count, and the values can overrule any of them."""

import re
from enum import Enum, auto


class Hint(Enum):
    NONE = auto()
    SUBJECT = auto()  # patient, customer_no
    IDENTIFIER = auto()  # index, loan_id
    NUMBERING = auto()  # hospital_number, which may number anything
    CATEGORY = auto()  # postcode, product_id
    QUANTITY = auto()  # year, dose_mg


def _set_of(words: str) -> frozenset[str]:
    return frozenset(words.split())


_IDENTIFIER = _set_of("id uid uuid key serial rowid rowname rownames")
#: After another word these mean something else, as in body_mass_index.
_POSITION = _set_of("index idx row")
_NUMBERING = _set_of("code no nr num number ref")
_SUBJECT = _set_of(
    "subject subj patient participant person individual respondent donor animal mouse student employee "
    "customer cust client borrower applicant member user account household pid mrn usubjid"
)
#: The whole name, so that patientid is one, and patient_age is not.
_SUBJECT_NAME = re.compile(f"({'|'.join(_SUBJECT)})(name|{'|'.join(_IDENTIFIER | _POSITION | _NUMBERING)})?")
_CATEGORY = _set_of(
    "postcode postal zip zipcode city town county state region district area neighborhood neighbourhood country "
    "hospital clinic site centre center branch store school merchant "
    "product sku item brand model diagnosis occupation job title category type"
)
_QUANTITY = _set_of(
    "year years yr quarter month months week weeks day days hour hours minute minutes second seconds time t period "
    "age dose mass mg ml kg cm km"
)


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+", name)] or [""]


def hint_of(name: str) -> Hint:
    words = words_of(name)
    last = words[-1]
    if _SUBJECT_NAME.fullmatch("".join(words)):
        return Hint.SUBJECT
    if _QUANTITY.intersection(words):
        return Hint.QUANTITY
    head = words[-2] if len(words) > 1 and last in ("id", "code", "name") else last
    if head in _CATEGORY:
        return Hint.CATEGORY
    if last in _IDENTIFIER or _POSITION.issuperset(words) or words == ["unnamed", "0"]:
        return Hint.IDENTIFIER
    return Hint.NUMBERING if last in _NUMBERING else Hint.NONE

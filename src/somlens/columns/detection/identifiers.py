"""Columns that label the rows and say nothing of them. A name suggests; the values must agree."""

import re
from itertools import takewhile

import numpy as np

from somlens.arrays import Floats
from somlens.columns.detection.evidence import NEARLY_ALL, Evidence
from somlens.columns.survey import Survey
from somlens.files.cells import is_text
from somlens.files.table import RESULT_NAME

# Fewer rows than this may count 1, 2, 3 by chance.
COUNTER_ROWS = 20
# Years and ages also count up from a higher start, but not for this many rows.
OFFSET_COUNTER_ROWS = 500
LATEST_YEAR = 2200
# From this size, numbers of one length under a name like "account" or "phone" are no amounts.
LONG_NUMBER = 1_000_000

REPEATS = "it repeats"

_ID_WORDS = {"id", "uuid", "guid", "identifier", "ssn", "isbn", "sku", "ean", "upc", "gtin", "npi"}
# These name a place or a trade, so they repeat in any table.
_CODE_WORDS = {"zip", "plz", "fips", "geoid", "zcta", "cbsa", "naics", "cep", "insee", "ibge"}
_CODE_WORDS |= {"ags", "statefp", "countyfp", "tractce", "tract"}
_THINGS = (
    "user|cust|customer|client|member|account|emp|employee|student|patient|order|product|item|store"
    "|row|record|transaction|invoice|respondent|object|subject|case|policy|ticket"
)
# Where a name's words run together, a bare "id" would also match "paid" and "humid".
_ID_ENDING = re.compile(rf"(?:(?:{_THINGS})id|nummer|kundennr|编号|序号|学号|工号)$")
_NUMBERED_THING = re.compile(rf"(?:{_THINGS})(?:no|nr|number|#|key)$")
_POSTCODE = re.compile("(?:zip|post|postal|pin)code$|codepostal|c[oó]digopostal|postleitzahl")
_SERIAL_WORDS = {"no", "nr", "number", "#", "key", "code", "row", "serial"}
_CONTACT_WORDS = {"phone", "telephone", "tel", "telefon", "telefono", "mobile", "fax", "account"}
_PERSONAL = re.compile(
    r"(?:(?:first|last|given|family|middle|full|contact|sur|customer|user)name|vorname|nachname"
    r"|apellidos?|address(?:line)?|adresse|anschrift|street)$"
)
_CONTACT = "|".join(
    [
        r"^(?:\+|\(|0)(?:[-()./ ]*[0-9]){8,15}$|^(?:1[-. ])?[0-9]{3}[-. ][0-9]{3}[-. ][0-9]{4}\b",
        r"^[^@ ]+@[^@ ]+\.[A-Za-z]+$|^https?://",
        r"^[0-9]+[A-Za-z]?,? .+ (?:Road|Rd|Street|St|Avenue|Ave|Lane|Ln|Drive|Dr|Way|Blvd)\b",
    ]
)
_INDEX_NAME = re.compile(r"(?i)unnamed: ?\d+(\.\d+)*|index|idx|level_0|__index_level_\d+__|\.\.\.1")


def why_identifier(column: Evidence) -> str | None:
    """Why these numbers label the rows, if they do. That they all differ is no proof: prices do."""
    low, high = column.ends
    if not (low.is_integer() and high.is_integer() and low >= 0):
        return None
    filled = ~np.isnan(column.numbers)
    values, rows = column.numbers[filled], column.survey.sample.rows[filled]
    if len(values) < 3 or (values != np.rint(values)).any():
        return None
    last, one_length = column.words[-1], len(f"{low:.0f}") == len(f"{high:.0f}") > 3
    if _names_a_code(column) or (last == "code" and (one_length or low >= 1000)):
        return "an identifier, by its name"
    is_numbered = _NUMBERED_THING.search("".join(column.words[-2:])) and low >= 100
    is_dialled = last in _CONTACT_WORDS and low >= LONG_NUMBER and (one_length or last != "mobile")
    if _names_an_id(column) or is_numbered or is_dialled:
        return "an identifier, by its name" + _repetition(len(np.unique(values)), len(values))
    counting = np.mean(np.diff(values) == np.diff(rows))
    may_be_years = 1 < low <= LATEST_YEAR and low not in (100, 101, 1000, 1001)
    if counting == 1 and len(values) >= (OFFSET_COUNTER_ROWS if may_be_years else COUNTER_ROWS):
        return "an identifier: it counts the rows"
    if _names_an_index(column) and (counting > 0.5 or _nearly_all_differ(values)):
        return "an identifier: the index of a data frame"
    serial = last in _SERIAL_WORDS or column.words == ["account"]
    # Issued numbers have one length or fill their range. A Reynolds number does neither.
    issued = one_length or high - low < 2 * column.survey.n_rows
    labels = (serial and issued) or _are_digit_strings(column)
    if (serial and counting > 0.5) or (labels and _nearly_all_differ(values)):
        return "an identifier: serial numbers"
    return None


def why_text_identifier(column: Evidence) -> str | None:
    """Why this text labels the rows, if its name or its form shows that it does."""
    cells, name = column.some, "".join(column.words[-3:])
    repetition = _repetition(column.filled.n_unique(), len(column.filled))
    # A date such as 01.02.2024 starts as a phone number does.
    if column.share_like(_CONTACT) - column.share_like(r"^0\d[-./]\d\d[-./]\d{4}$") >= NEARLY_ALL:
        return "an identifier: contact details" + repetition
    if column.is_few or cells.is_empty():
        return None
    if _names_a_code(column):
        return "an identifier, by its name"
    # Some serial numbers have a letter, as cancelled invoices do.
    last = column.words[-1]
    serial = last in _SERIAL_WORDS and column.share_like(r"^[A-Z]*-?\d{4,}[A-Za-z]*$") == 1
    dialled = last in _CONTACT_WORDS - {"account"} or "phone" in column.words
    dialled = dialled and column.share_like(r"^(?:[-+()./ ]*[0-9]){7}") >= NEARLY_ALL
    personal = _PERSONAL.search(name) and column.share_like(r"\p{L}") >= NEARLY_ALL
    if _names_an_id(column) or serial or dialled or personal:
        return "an identifier, by its name" + repetition
    return None


def earlier_results(survey: Survey) -> set[str]:
    """The columns that an earlier run added. They follow its `cluster`, unless they were moved."""
    names = list(survey.requests)
    stems = {name: found[1] for name in names if (found := RESULT_NAME.fullmatch(name))}
    # Nobody else uses these names, whereas "cluster", "confidence" and "note" are everyday words.
    own = {name for name in stems if stems[name] in ("cluster_name", "runner_up", "map_x", "map_y")}
    results = set()
    for first in (name for name in stems if stems[name] == "cluster"):
        run = list(takewhile(stems.__contains__, names[names.index(first) :]))
        low, high = Evidence(survey, first).ends if first in survey.dtypes else (0.0, 0.0)
        notes = [name for name in run if stems[name] == "note" and name in survey.dtypes]
        has_notes = any(np.isnan(Evidence(survey, name).ends[0]) for name in notes)
        if low >= -1 and high.is_integer() and (own or has_notes):
            results |= {*run, *own}
    return results


def _names_an_id(column: Evidence) -> bool:
    words = column.words
    ends_as_id = words[-1] in _ID_WORDS or bool(_ID_ENDING.search("".join(words[-2:])))
    return (ends_as_id and "per" not in words) or (words[0] == "id" and len(words) < 3)


def _names_a_code(column: Evidence) -> bool:
    words = [word for word in column.words if word not in ("code", "ce")] or [""]
    return words[-1] in _CODE_WORDS or bool(_POSTCODE.search("".join(column.words[-2:])))


def _names_an_index(column: Evidence) -> bool:
    """Whether the name is one that an index is saved under, or it alone was left empty."""
    names = column.survey.requests
    is_unnamed = column.name == "column_1" == next(iter(names)) and "column_2" not in names
    return is_unnamed or bool(_INDEX_NAME.fullmatch(column.name))


def _repetition(n_distinct: int, n_cells: int) -> str:
    """The words for an identifier that repeats, as a customer's does in a log of orders."""
    if n_distinct >= NEARLY_ALL * n_cells:
        return ""
    return f"; {REPEATS}, in about {n_cells / n_distinct:.1f} rows each"


def _are_digit_strings(column: Evidence) -> bool:
    """Whether the numbers are padded with zeros, or have more digits than any measurement has."""
    if not is_text(column.dtype):
        return column.dtype.is_integer() and column.ends[0] >= 1e14
    return column.share_like(r"^(0\d{2,}|\d{15,})$") > 0 and (
        column.some.str.len_bytes().n_unique() == 1 or column.ends[0] >= 1e14
    )


def _nearly_all_differ(values: Floats) -> bool:
    # Long identifiers lose their last digits as floats, and so can't be told apart.
    return bool(values[0] > 2**53) or len(np.unique(values)) >= NEARLY_ALL * len(values)

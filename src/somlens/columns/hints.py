"""What a column's name says about its cells."""

import re
from typing import NamedTuple

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|#|[^\W\d_]+")
_ID_WORDS = {"id", "uuid", "guid", "identifier", "zip", "plz", "fips", "ssn", "isbn", "sku"}
# Names whose words run together. "Paid" and "humid" also end in "id".
_ID_ENDING = re.compile(
    r"(?:(?:user|cust|customer|client|member|account|emp|employee|student|patient|order|product|item"
    r"|store|row|record|transaction)id|(?:zip|post|postal|pin)code|nummer|编号|序号|学号|工号)$"
)
_INDEX_NAMES = (["index"], ["idx"], ["unnamed"])
_SERIAL_WORDS = {"no", "nr", "number", "#", "key", "code", "row", "phone", "account", "serial"}
_DATE_WORDS = {"date", "dt", "dob", "timestamp", "datum", "fecha", "birthday", "birthdate"}
_DATE_WORDS |= {"joined", "created", "updated", "modified", "hired", "born"}


class Hints(NamedTuple):
    identifier: bool
    """Enough by itself. The others count only if the cells agree."""
    serial: bool
    code: bool
    date: bool


def hints_in(name: str) -> Hints:
    """Read a name word by word: "PassengerId" and "passenger_id" both end in "id".

    >>> [hints_in(name).identifier for name in ("PassengerId", "id_cliente", "ID card fee")]
    [True, True, False]
    >>> hints_in("order date").date, hints_in("sales to date").date
    (True, False)
    """
    words = [word.lower() for word in _WORD.findall(name)] or [""]
    ends_as_id = words[-1] in _ID_WORDS or bool(_ID_ENDING.search("".join(words[-2:])))
    return Hints(
        identifier=ends_as_id or (words[0] == "id" and len(words) < 3),
        serial=words[-1] in _SERIAL_WORDS or words in _INDEX_NAMES,
        code=words[-1] == "code",
        date=not _DATE_WORDS.isdisjoint(words) and "to" not in words,
    )

"""Users' text, made safe to show."""

import re

# Control codes drive a terminal, direction marks reorder what is around them, and a lone
# surrogate (from a file name in the wrong encoding) cannot be written at all.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""`text` with each character that would act, rather than show, written as its escape.

    >>> print(printable("red\x1b[31m\n客户"))
    red\x1b[31m\n客户
    """
    return _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)

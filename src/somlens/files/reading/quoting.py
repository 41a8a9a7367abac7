"""Cut text into blocks of whole rows, in the strict CSV that Polars reads.

People type `5"` without quoting it, put spaces around quoted cells and mix line ends. Polars
refuses or misreads all three, so such a block is first rewritten with the same cells.
"""

import re
from collections.abc import Iterable, Iterator

import polars as pl

from somlens.files.limits import MAX_ROW_LENGTH

_QUOTED = re.compile(r'"[^"]*"')


class EndlessRowError(Exception):
    """The row after the last block never ends."""


def strict_blocks(chunks: Iterable[str], separator: str) -> Iterator[str]:
    r"""Yield blocks that end where a row ends.

    >>> list(strict_blocks(['a, "b"\rc', ",d"], ","))
    ['a,"b"\n', 'c,d\n']
    """
    rest = ""
    for chunk in chunks:
        text = rest + chunk
        # A final \r may be the first half of \r\n.
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        block, unfinished = _whole_rows(text[:end], separator)
        rest = unfinished + text[end:]
        if block:
            yield block
        if len(rest) > MAX_ROW_LENGTH:
            raise EndlessRowError
    if rest:
        block, unfinished = _whole_rows(rest + "\n", separator)
        if block:
            yield block
        if unfinished:
            raise EndlessRowError


def bare_lines(block: str) -> list[str]:
    """One line for each row, with a letter in place of quoted text."""
    return _QUOTED.sub("q", block).split("\n")[:-1]


def _whole_rows(text: str, separator: str) -> tuple[str, str]:
    """Split whole lines into strict rows, and a last row that is still inside a quoted cell."""
    if separator == " ":
        text = re.sub(r'(?m)("[^"]*")|^ +| +(?= |\r?$)', r"\1", text)
    if _is_strict(text, separator):
        return text, ""
    text = _made_strict(text, separator)
    end, quotes = len(text), text.count('"')
    while quotes % 2:
        start = text.rfind("\n", 0, end - 1) + 1
        end, quotes = start, quotes - text.count('"', start, end)
    return text[:end], text[end:]


def _is_strict(text: str, separator: str) -> bool:
    if '"' not in text and "\r" not in text:
        return True
    gap = rf"\x{ord(separator):02x}"
    cell = rf'(?:(?:"[^"]*")+|[^"\r\n{gap}]*)'
    # Polars matches without backtracking, many times faster than `re` could.
    return bool(pl.Series([text]).str.contains(rf"\A(?:{cell}(?:{gap}|\r?\n))*\z").item())


def _made_strict(text: str, separator: str) -> str:
    edge = rf"\x{ord(separator):02x}\r\n"
    padding = "" if separator == " " else " *+"
    opened = r'"(?:[^"]++|"")*+'
    pattern = (
        rf'(?<![^{edge}])(?:{padding}({opened}(?:"|\Z)){padding}(?![^{edge}])'
        rf'|([^{edge}"]*+"[^{edge}]*+))|\r\n?'
    )

    def rewrite(match: re.Match[str]) -> str:
        quoted, stray = match.groups()
        return '"' + stray.replace('"', '""') + '"' if stray else quoted or "\n"

    return re.sub(pattern, rewrite, text)

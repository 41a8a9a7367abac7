"""The dialect of a delimited file: find its separator, and make its quoting strict.

People type `5"` without quoting it, put spaces around quoted cells and mix line ends. Polars
refuses or misreads all three, so such text is first rewritten as strict CSV with the same cells.
"""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import polars as pl

from somlens.errors import InputError
from somlens.files.cells import parse_numbers
from somlens.files.limits import MAX_ROW_LENGTH

NO_SEPARATOR = "\x1f"
"""Stands in for the separator of a file with one column."""
_SAMPLE_LINES = 200
_SAMPLE_LENGTH = 1 << 20
_QUOTED = re.compile(r'"[^"]*"')
_USUAL = "\t;|,"
"""The usual separators, best first: the later ones turn up more often inside cells."""


def find_separator(text: str, source: str) -> str:
    """The mark that splits the most lines into the same number of cells.

    >>> find_separator("Prices, 2024\\nitem;price\\ntea;1,5\\nmilk;0,9\\n", "prices.csv")
    ';'
    """
    if hint := re.match(r'"?sep=([ -~\t])"?\s*[\r\n]', text):
        return hint[1]
    bare = re.sub(r'(?<![^\s,;|])"(?:[^"]++|"")*+"', "q", text[:_SAMPLE_LENGTH])
    lines = [line for line in re.split(r"[\r\n]+", bare, maxsplit=_SAMPLE_LINES) if line.strip()]
    lines = lines[:_SAMPLE_LINES]
    votes = {mark: _votes(lines, mark) for mark in _USUAL}
    best = max(_USUAL, key=lambda mark: votes[mark][0])
    (agreeing, count), (comma_agreeing, commas) = votes[best], votes[","]
    if not agreeing:
        return _unusual_separator(lines, source)
    if comma_agreeing == agreeing and commas > count + 1:  # Not all are decimal commas.
        return ","
    return NO_SEPARATOR if best == "," and _is_one_number_a_line(lines) else best


def _votes(lines: list[str], mark: str) -> tuple[int, int]:
    """How many lines hold `mark` its most usual number of times, and that number."""
    counts = [line.count(mark) for line in lines]
    for usual, agreeing in Counter(filter(None, counts)).most_common(1):
        table = counts[counts.index(usual) :]
        if (counts[0] or agreeing > 1) and 2 * table.count(0) < len(table):
            return agreeing, usual
    return 0, 0


def _unusual_separator(lines: list[str], source: str) -> str:
    """A space, or no separator. If a rare mark could be the separator, the user is asked."""
    if _is_aligned_numbers(lines):
        return " "
    for mark in ":~^":
        if len(lines) > 1 and _votes(lines, mark)[0] == len(lines):
            raise InputError(
                f"{source} has one column, unless {mark!r} separates its cells. "
                f"If it does, use --separator '{mark}'. If not, use --separator ,"
            )
    return NO_SEPARATOR


def _is_one_number_a_line(lines: list[str]) -> bool:
    """Whether the commas under a single name are decimal or thousands marks."""
    if "," in lines[0]:
        return False
    below = pl.Series(lines[1:], dtype=pl.String)
    return any(parse_numbers(below, decimal).invalid.is_empty() for decimal in ",.")


def _is_aligned_numbers(lines: list[str]) -> bool:
    """Whether spaces separate numbers, evenly in every line. Any sentence has mere spaces."""
    rows = [line.split() for line in lines if not line.startswith("#")]
    if len({len(row) for row in rows}) != 1 or len(rows[0]) == 1:
        return False
    numbers = parse_numbers(pl.Series(rows[-1])).values
    return numbers.count() >= 2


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
    """The text with stray quotes quoted, no spaces around quoted cells, and one line end."""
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

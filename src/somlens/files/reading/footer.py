"""Find the totals and footnotes under a table's last data row."""

import re

import numpy as np

from somlens.arrays import Flags
from somlens.files.reading.excerpt import Excerpt
from somlens.files.reading.subtotals import AVERAGE, TOTAL
from somlens.files.table import Table

_TAIL_ROWS = 100
_MIN_SUMMED_ROWS = 5
"""With fewer, an ordinary row can be the sum of those above it: 0, 1, 2, 3."""
_TOTAL = re.compile(
    rf"(?:(?:grand|overall|column)[ -]?)?(?:{TOTAL}|median)(?: g[eé]n[eé]ral| geral| \(.*\))?\W*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    rf"(?:{TOTAL}|median|m(?:in|ax)(?:imum)?|count|n|s\.?[de]|std|st[a-z.]* ?(?:dev|err)[a-z]*"
    r"|variance|range)\W*",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"```|\*|©|# |\(\d+ rows?|(?:sources?|notes?|quelle) ?:", re.IGNORECASE)


def find_footer(table: Table) -> dict[int, str]:
    """The last rows of a table of text that are not data, each with the reason."""
    tail = Excerpt.of(table.cells.tail(_TAIL_ROWS))
    offset = table.n_rows - len(tail.cells)
    n_filled = tail.filled.sum(axis=1)
    reasons = {}
    for row in range(len(tail.cells) - 1, 0, -1):
        if (
            _is_labelled_total(tail, row)
            or _is_among_statistics(tail, row)
            or _is_sum(table, tail, row)
        ):
            reasons[offset + row] = "totals"
        elif n_filled[row] == 1 and _is_footnote(table, tail, row):
            reasons[offset + row] = "footnote"
        else:
            break
    return reasons


def _is_labelled_total(tail: Excerpt, row: int) -> bool:
    """A label alone is not enough: "Total" is also a company, and "Average" a grade."""
    words = np.flatnonzero(tail.words[row])
    if not len(words) or not _TOTAL.fullmatch(label := tail.cells[row][words[0]]):
        return False
    numeric = tail.numeric_columns(slice(row))
    if numeric[words[0]]:
        return True
    if any(cells[words[0]] == label for cells in tail.cells[:row]):
        return False
    has_gaps = (tail.filled[:row].all(axis=0) & ~tail.filled[row]).any()
    return bool(has_gaps or _stands_out(tail, row).any() or _is_average(tail, row))


def _is_among_statistics(tail: Excerpt, row: int) -> bool:
    """Max is also a name, and SD a state, but not next to Mean or Min and used only once."""
    labels = [cells[0] for cells in tail.cells]
    near = [label for label in labels[row - 1 : row + 2] if _STATISTIC.fullmatch(label)]
    return labels[row] in near and sum(labels.count(label) == 1 for label in near) > 1


def _stands_out(tail: Excerpt, row: int) -> Flags:
    """For each number in the row, whether it is larger than all above it."""
    sizes = np.abs(tail.values[: row + 1, tail.numbers[row]])
    flags: Flags = sizes[-1] > np.nan_to_num(sizes[:-1]).max(axis=0)
    return flags


def _is_average(tail: Excerpt, row: int) -> bool:
    label = tail.cells[row][tail.words[row].argmax()]
    return bool(re.match(f"(?i){AVERAGE}|median", label)) and int(tail.words[row].sum()) == 1


def _is_sum(table: Table, tail: Excerpt, row: int) -> bool:
    """Whether a row with no label holds the sums of the rows above it."""
    n_above = table.n_rows - len(tail.cells) + row
    if tail.words[row].any() or n_above < _MIN_SUMMED_ROWS:
        return False
    stands_out = _stands_out(tail, row)
    needed = max(len(stands_out) // 2 + 1, 2 if tail.filled[row].all() else 1)
    if stands_out.sum() < needed:
        return False
    matches = 0
    for column in np.flatnonzero(tail.numbers[row])[stands_out]:
        values = table.numbers(table.cells.columns[column]).values
        above, last = float(values.head(n_above).sum()), values[n_above] or 0.0
        # Earlier batches are gone, but no ordinary cell outweighs thousands of others.
        outweighs = table.start > 0 and abs(last) > abs(above) and last * above > 0
        matches += outweighs or abs(last - above) <= 1e-4 * abs(above)
    return matches >= needed


def _is_footnote(table: Table, tail: Excerpt, row: int) -> bool:
    """Whether a row's only cell is a remark, not the name of a row whose values are missing."""
    if not tail.words[row, 0] or table.cells.width == 1:
        return False
    if _FOOTNOTE.match(tail.cells[row][0]) or tail.numeric_columns(slice(row))[0]:
        return table.cells.width > 2 or bool(_FOOTNOTE.match(tail.cells[row][0]))
    offset = table.n_rows - len(tail.cells)
    first = row
    while first > 1 and not tail.filled[first - 1, 1:].any():
        first -= 1
    numbers = [table.row_number(offset + line) for line in (0, first - 1, row)]
    has_gap = numbers[2] - numbers[1] > row - first + 1
    return has_gap and numbers[1] - numbers[0] < 1.5 * first  # not if every row has one

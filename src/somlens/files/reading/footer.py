"""Find the rows below a table's data: totals, other statistics and notes."""

import re
from itertools import compress

import numpy as np

from somlens.arrays import Flags
from somlens.files.reading.excerpt import Excerpt
from somlens.files.reading.totals import AVERAGE, MEAN_TOLERANCE, SUM_TOLERANCE, TOTAL
from somlens.files.table import Table

_FOOTER_LABEL = re.compile(
    rf"(?:(?:grand|overall|column)[ -]?)?(?:{TOTAL}|median)(?: g[eé]n[eé]ral| geral| \(.*\))?\W*",
    re.IGNORECASE,
)
_STATISTIC = re.compile(
    rf"(?:{TOTAL}|median|m(?:in|ax)(?:imum)?|count|n|s\.?[de]|std|st[a-z.]* ?(?:dev|err)[a-z]*"
    r"|variance|range)\W*",
    re.IGNORECASE,
)
_FOOTNOTE = re.compile(r"```|\*|©|# |\(\d+ rows?|(?:sources?|notes?|quelle) ?:", re.IGNORECASE)

# The footer is sought in this many of the last rows.
_TAIL_ROWS = 100
# With fewer rows above it, an ordinary row can be their sum by chance, as in 0, 1, 2, 3.
_MIN_SUMMED_ROWS = 5
# A total that was typed before the last rows were added still has this share of their sum.
_STALE_SHARE = 0.8
# Only the first columns are summed, so that a wide table is not parsed twice.
_SUMMED_COLUMNS = 50


def find_footer(table: Table) -> dict[int, str]:
    """The last rows of a table of text that are not data, each with the reason."""
    tail = Excerpt.of(table.cells.tail(_TAIL_ROWS))
    offset = table.n_rows - len(tail.cells)
    n_filled = tail.filled.sum(axis=1)
    reasons: dict[int, str] = {}
    for row in range(len(tail.cells) - 1, 0, -1):
        if (
            _is_labelled_total(table, tail, row)
            or _is_among_statistics(tail, row)
            or _is_sum(table, tail, row)
        ):
            reasons[offset + row] = "totals"
        elif _is_note(tail, row) or (n_filled[row] == 1 and _is_footnote(table, tail, row)):
            reasons[offset + row] = "footnote"
        elif not (n_filled[row] == 1 and tail.words[row, 0] and table.cells.width > 2):
            break
        # A lone word may name a row whose values are missing. It is a note if one goes on from it
        # in the next row, or if the footer starts above it.
        elif reasons.get(offset + row + 1) == "footnote" and not tail.filled[row + 1, 0]:
            reasons[offset + row] = "footnote"
    first = min(reasons, default=table.n_rows)
    return {row: reasons.get(row, "footnote") for row in range(first, table.n_rows)}


def _is_labelled_total(table: Table, tail: Excerpt, row: int) -> bool:
    """Whether a row has a label such as "Total", and is unlike the data rows in another way too."""
    words = np.flatnonzero(tail.words[row])
    if not len(words) or not _FOOTER_LABEL.fullmatch(label := tail.cells[row][words[0]]):
        return False
    numeric = tail.numeric_columns(slice(row))
    if numeric[words[0]]:
        return True
    if any(cells[words[0]] == label for cells in tail.cells[:row]):
        return False
    # Only one bare word, such as Total or Soma, may be a name.
    may_be_name = re.fullmatch("[A-Za-z]+", label) and tail.numbers[row].any()
    return not may_be_name or _is_average(tail, row) or _sums_up(table, tail, row)


def _sums_up(table: Table, tail: Excerpt, row: int) -> bool:
    """Whether one of the row's numbers is the sum of those above it, or most are sums or means."""
    n_above = table.n_rows - len(tail.cells) + row
    columns = np.flatnonzero(tail.numbers[row])[:_SUMMED_COLUMNS]
    n_fitting = 0
    for column in columns:
        values = table.numbers(table.cells.columns[column]).values.to_numpy()
        own, above = values[n_above], values[:n_above][np.isfinite(values[:n_above])]
        total, mean = above.sum(), above.sum() / max(len(above), 1)
        exceeds = abs(own) > np.abs(above).max(initial=0)
        # Each level of subtotals among the rows adds their sum once more.
        if exceeds and np.isclose(own * np.arange(1, 4), total, SUM_TOLERANCE, 0).any():
            return True
        # A total may also take in earlier batches, or rows that the table leaves out.
        is_large = exceeds and abs(own) >= _STALE_SHARE * abs(total)
        middles = [mean, np.median(above) if len(above) else mean]
        n_fitting += bool(is_large or np.isclose(own, middles, MEAN_TOLERANCE, 0).any())
    return 2 * n_fitting > len(columns)


def _has_gaps(tail: Excerpt, row: int) -> bool:
    """Whether the row leaves a column empty that nearly all rows above it fill."""
    return bool((~tail.filled[row] & (tail.filled[:row].mean(axis=0) > 0.8)).any())


def _is_note(tail: Excerpt, row: int) -> bool:
    """Whether the row holds words in odd places, as a signature or a remark spread over cells."""
    if tail.filled.shape[1] <= 2:
        return False
    if tail.cells[row][0].endswith(":") and not tail.cells[0][0].endswith(":"):
        return _has_gaps(tail, row)
    # One word in every column of numbers is a way to say that they are missing.
    among_numbers = tail.words[row] & tail.numeric_columns(slice(row))
    is_odd = len(set(compress(tail.cells[row], among_numbers))) > 1 or _has_gaps(tail, row)
    return bool(is_odd and tail.count_misfits(row, slice(row)))


def _is_among_statistics(tail: Excerpt, row: int) -> bool:
    """Whether the row and a neighbour both name a statistic that no other row names.

    One such label is not enough: Max is also a person, and SD a state.
    """
    labels = [cells[0] for cells in tail.cells]
    near = [label for label in labels[row - 1 : row + 2] if _STATISTIC.fullmatch(label)]
    return labels[row] in near and sum(labels.count(label) == 1 for label in near) > 1


def _exceeds_all_above(tail: Excerpt, row: int) -> Flags:
    """For each number in the row, whether it is larger than all above it."""
    sizes = np.abs(tail.values[: row + 1, tail.numbers[row]])
    flags: Flags = sizes[-1] > np.nan_to_num(sizes[:-1]).max(axis=0)
    return flags


def _is_average(tail: Excerpt, row: int) -> bool:
    """Whether the row's only word is a label such as "Mean"."""
    label = tail.cells[row][tail.words[row].argmax()]
    return bool(re.match(f"(?i){AVERAGE}|median", label)) and int(tail.words[row].sum()) == 1


def _is_sum(table: Table, tail: Excerpt, row: int) -> bool:
    """Whether a row with no label holds the sums of the rows above it."""
    n_above = table.n_rows - len(tail.cells) + row
    if tail.words[row].any() or n_above < _MIN_SUMMED_ROWS:
        return False
    exceeds = _exceeds_all_above(tail, row)
    needed = max(len(exceeds) // 2 + 1, 2 if tail.filled[row].all() else 1)
    if exceeds.sum() < needed:
        return False
    matches = 0
    for column in np.flatnonzero(tail.numbers[row])[exceeds]:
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
    if _FOOTNOTE.match(tail.cells[row][0]):
        return True
    if tail.numeric_columns(slice(row))[0]:
        return table.cells.width > 2
    offset = table.n_rows - len(tail.cells)
    first = row
    while first > 1 and not tail.filled[first - 1, 1:].any():
        first -= 1
    numbers = [table.row_number(offset + line) for line in (0, first - 1, row)]
    has_gap = numbers[2] - numbers[1] > row - first + 1
    # A blank line sets a remark apart, unless the file has one after every row.
    return has_gap and numbers[1] - numbers[0] < 1.5 * first

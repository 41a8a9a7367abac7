"""Cells that list several options, as the answers to "tick all that apply" are exported."""

import re
from collections import Counter, defaultdict

from somlens.columns.detection.evidence import Evidence
from somlens.columns.kinds.unordered import MAX_OPTIONS, Options
from somlens.columns.levels import in_natural_order
from somlens.files.meaning.quantities import amount_in
from somlens.files.meaning.vocabulary import BLANK, Vocabulary, lowered, options_in

SEPARATORS = (";", "|", "\n", ",", "/", "+", "&", " ")
# The options that are kept must cover this share of all that is listed. The rest are write-ins.
LEAST_COVERED = 0.8
# The commonest cells are enough to show a list, and bound the cost of a column of free text.
MOST_CELLS, FIRST_CELLS = 2000, 100


def options_of(column: Evidence) -> Options | None:
    """The column as a list of options, if splitting its cells leaves fewer values than it has."""
    separators = [own for own in SEPARATORS if _may_part(column, own)]
    if not separators:
        return None
    counts = column.filled.alias("cell").value_counts(name="rows")
    counts = counts.sort("rows", counts["cell"].hash(), descending=True).head(MOST_CELLS)
    cells = dict(counts.rows())
    return next(filter(None, (_split(column, cells, own) for own in separators)), None)


def _may_part(column: Evidence, separator: str) -> bool:
    """Whether the first cells could be lists. Prose has many words, and repeats some in a cell."""
    if not column.share_like(re.escape(separator)):
        return False
    lists = [options_in(cell, separator) for cell in column.some.head(FIRST_CELLS)]
    is_prose = 10 * sum(len(set(items)) < len(items) for items in lists) > len(lists)
    return not is_prose and len(set().union(*lists)) <= MAX_OPTIONS + FIRST_CELLS // 4


def _split(column: Evidence, cells: dict[str, int], separator: str) -> Options | None:
    """The options that `separator` parts, if it does. `cells` has the rows of each text."""
    lists = {cell: options_in(cell, separator) for cell in cells}
    mentions, places = Counter[str](), defaultdict[str, set[int]](set)
    for cell, items in lists.items():
        for at, item in enumerate(items):
            mentions[item] += cells[cell]
            places[item].add(at)
    if sum(n for _, n in mentions.most_common(2 * MAX_OPTIONS)) < LEAST_COVERED * mentions.total():
        return None
    blanks = Vocabulary((), column.request.missing)
    spellings, rows = dict[str, str](), Counter[str]()
    for item, count in sorted(mentions.items(), key=lambda pair: (-pair[1], pair[0])):
        if blanks.code(item) != BLANK:
            rows[spellings.setdefault(lowered(item), item)] += count
    kept = {item: count for item, count in rows.most_common(MAX_OPTIONS) if count > 1}
    # An option comes first in one cell and later in another. The town in "Austin, TX" never does.
    moving = sum(len(places[item]) > 1 for item in kept)
    known = {item for item in mentions if spellings.get(lowered(item)) in kept}
    n_cells = sum(map(known.issuperset, lists.values()))
    longest = max(map(len, lists.values()))
    if sum(kept.values()) < LEAST_COVERED * rows.total() or not n_cells > len(kept) > 1:
        return None
    if 4 * moving < len(kept):
        return None
    # Words recombine in any phrases, so a space parts options only if most also stand alone.
    is_alone = 2 * sum(item in cells for item in kept) >= len(kept)
    if separator == " " and not (is_alone and longest >= 3 and n_cells >= 2 * len(kept)):
        return None
    if any(re.search(r"^\W*\d|\d\W*$", item) and amount_in(item) for item in kept):
        # Numbered options are small, and no decimal mark explains them.
        is_small = all(re.fullmatch(r"[1-9]\d?", item) for item in kept)
        if not is_small or (separator in ",/" and longest < 3):
            return None
    levels = in_natural_order(list(kept))
    n_rows = len(column.cells) * sum(cells.values()) / len(column.filled)
    shares = tuple(min(kept[level] / n_rows, 1.0) for level in levels)
    return Options(levels, shares, separator, column.request.missing)

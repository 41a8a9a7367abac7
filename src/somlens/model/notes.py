"""The note on each row: that little is known of it, and which of its cells are odd."""

import numpy as np

from somlens.arrays import Ints
from somlens.columns.kinds import OddCells
from somlens.columns.levels import distinct_cells
from somlens.files.meaning.objects import text_of
from somlens.files.writing.in_memory import Texts
from somlens.model.model import Applied

# A row's note is kept short, because it is read in one spreadsheet cell.
NOTES_PER_ROW = 5
NOTED_CHARACTERS = 40


def notes_on(applied: Applied) -> Texts:
    """Each row's note. Most rows have none, and cost nothing."""
    sparse, leads = _sparse_rows(applied)
    odd_cells = sorted((*applied.encoded.odd_cells, *_unusual(applied)), key=lambda odd: odd.name)
    rows = np.unique(np.concatenate([sparse, *(odd.rows for odd in odd_cells)]))
    which = np.full(applied.table.n_rows, -1, np.int32)
    which[rows] = np.arange(len(rows))
    notes, counts = np.full(len(rows), "", object), np.zeros(len(rows), int)
    notes[which[sparse]] = leads
    for odd in odd_cells:
        cells, own = distinct_cells(odd.cells)
        shown = (text_of(cell).strip()[:NOTED_CHARACTERS] for cell in cells)
        texts = np.array([f"; {odd.note.format(text)} in {odd.name}" for text in shown], object)
        at = which[odd.rows]
        has_room = counts[at] < NOTES_PER_ROW
        notes[at[has_room]] += texts[own[has_room]]
        counts[at] += 1
    for row in np.flatnonzero(counts > NOTES_PER_ROW):
        notes[row] += f"; and {counts[row] - NOTES_PER_ROW} more"
    return Texts([note.removeprefix("; ") for note in notes], which)


def _sparse_rows(applied: Applied) -> tuple[Ints, list[str]]:
    """The rows that have under half of the columns that count, and the note on each."""
    model, blank = applied.model, np.isnan(applied.encoded.values)
    if not blank.any():
        return np.empty(0, np.intp), []
    used = np.flatnonzero(model.feature_weights)
    firsts = used[np.unique(model.plan.feature_columns[used], return_index=True)[1]]
    known = len(firsts) - blank[:, firsts].sum(axis=1)
    rows = np.flatnonzero(2 * known < len(firsts))
    few = [f"placed by {count} of {len(firsts):,} columns" for count in range(len(firsts))]
    return rows, [few[count] if count else "no usable values" for count in known[rows].tolist()]


def _unusual(applied: Applied) -> list[OddCells]:
    """The unusual amounts that have no other note, under the table's names for their columns."""
    found = []
    for odd in applied.unusual_cells:
        name = applied.sources[odd.name]
        noted = [own.rows for own in applied.encoded.odd_cells if own.name == name]
        new = np.flatnonzero(~np.isin(odd.rows, np.concatenate([odd.rows[:0], *noted])))
        found.append(OddCells(name, odd.rows[new], np.asarray(odd.cells)[new], odd.note))
    return found

"""The summary as a workbook whose tables can be pasted into a slide, and its renaming."""

import html
import io
import re
import zipfile
from collections.abc import Callable, Sequence
from functools import cache
from itertools import groupby
from math import floor, log10
from pathlib import Path
from typing import Any, NamedTuple

import polars as pl

from somlens.columns.kinds import Number, NumberFlag
from somlens.errors import InputError
from somlens.explain.bins import FEWEST_ROWS
from somlens.explain.findings import MOST_CLUSTERS, Findings
from somlens.explain.observations import Observations
from somlens.explain.summary import summary_frame
from somlens.explain.tabulation import levels_of
from somlens.files.atomic import atomic_write
from somlens.model.model import Model
from somlens.views.colours import INK, cluster_colour, ink_on
from somlens.wording import counted, printable, shortened

# These keep the workbook quick to write and to open. `summary` in Python has everything.
MOST_COLUMNS, MOST_LEVELS, MOST_CELLS = 200, 50, 10_000
_LONGEST_TEXT = 250
# A figure is shaded if its index is above the first, or below the second.
_HIGH, _LOW = 120, 80
# A share must also differ from everyone's by this much, or rare levels would catch the eye.
_LEAST_GAP = 0.03
_ABOVE, _BELOW, _RULE, _GREY = "#fde3c0", "#d9e7f8", "#c5ccd6", "#5b6575"
_HEADING = {"bold": True, "align": "center", "valign": "top", "text_wrap": True}
_NOTE = {"font_color": _GREY, "font_size": 9, "valign": "top", "text_wrap": True, "top": 1}
_MARKS = {"higher": '" ▲"', "lower": '" ▼"', None: ""}
_TEXTS = "xl/sharedStrings.xml"

Line = list[dict[str, Any]]
"""The rows of `summary_frame` for one line: everyone's, and then each cluster's."""


class _Sheet(NamedTuple):
    name: str
    figures: dict[str, str]
    """The fields to show of each line that has them, and what each is called."""
    note: str


_SHEETS = (
    _Sheet(
        "Summary",
        {"mean": "mean", "share": ""},
        f"Orange: an index above {_HIGH}. Blue: below {_LOW}. Shares within "
        f"{100 * _LEAST_GAP:.0f} points of everyone's are not shaded. Blanks are left out.",
    ),
    _Sheet("Index", {"index": ""}, "A cluster's mean or share, where everyone's is 100."),
    _Sheet(
        "Share of total",
        {"share_of_total": ""},
        "A cluster's part of the column's total, or of all the rows that have the value.",
    ),
    _Sheet(
        "Quartiles",
        {
            "lower_quartile": "lower quartile",
            "median": "median",
            "upper_quartile": "upper quartile",
        },
        "Half of a cluster's rows lie between its quartiles.",
    ),
    _Sheet(
        "Intervals",
        {"low": "from", "high": "to"},
        "95% intervals of the mean or share, for the columns that the clusters were not fitted on.",
    ),
    _Sheet("Base", {"base": ""}, "The rows in which the column is not blank."),
)


def workbook_of(findings: Findings, model: Model, observed: Observations) -> Callable[[], bytes]:
    """The task that makes the workbook: a sheet for each kind of figure, a column for each cluster.

    The figures are found at once, so the task needs no Polars.
    """
    shown, total = _shown_columns(findings, model), len(model.plan.fitted + model.plan.described)
    frame = summary_frame(model, observed, shown)
    notes = [f"Figures of under {FEWEST_ROWS} rows are withheld."] * bool(
        frame["base"].is_between(1, FEWEST_ROWS - 1).any()
    )
    notes += ["Figures count the sample weights."] * findings.weighted
    if len(shown) < total:
        notes.append(f"Only the most telling {len(shown):,} of {total:,} columns are shown.")
    if model.n_clusters > MOST_CLUSTERS:
        notes.append(f"Only the first {MOST_CLUSTERS} of {model.n_clusters:,} clusters are shown.")
    rows = frame.filter(pl.col("cluster").fill_null(0) < MOST_CLUSTERS).to_dicts()
    width = min(model.n_clusters, MOST_CLUSTERS) + 1
    lines = [rows[start : start + width] for start in range(0, len(rows), width)]
    columns = [list(own) for _, own in groupby(lines, lambda line: line[0]["column"])]
    if any(len(own) > MOST_LEVELS + 1 for own in columns):
        notes.append(f"Only a column's commonest {MOST_LEVELS} values are shown.")
    own_notes = {}
    if frame["beyond_chance"].count():
        own_notes["Summary"] = ["▲▼: beyond chance, for columns that were not fitted on."]
    if observed.tabulation and not observed.tabulation.quartiles:
        own_notes["Quartiles"] = [f"They come from {counted(findings.n_sampled, 'row')}."]

    def write() -> bytes:
        import xlsxwriter

        book = xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True})
        writer = _Writer(book, findings, model, list(map(_commonest, columns)))
        for sheet in _SHEETS:
            writer.add(sheet, " ".join([sheet.note, *own_notes.get(sheet.name, ()), *notes]))
        book.close()
        return file.getvalue()

    return write


def rename_in_summary(path: Path, old: Sequence[str], new: Sequence[str]) -> None:
    """Change the clusters' headings and nothing else, so that the user's own work stays."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        texts = members[_TEXTS].decode()
    except (OSError, KeyError, ValueError, zipfile.BadZipFile) as error:
        raise InputError("it cannot be read") from error
    for cluster, (before, name) in enumerate(zip(old[:MOST_CLUSTERS], new, strict=False)):
        if before != name:
            # No other text has a line break, and "_x" would begin one of the format's escapes.
            heading = html.escape(_heading(cluster, name)).replace("_x", "_x005F_x")
            pattern = rf">Cluster {cluster}(\r?\n|&#10;)[^<]*</t>"
            texts, found = re.subn(pattern, f">{heading}</t>".replace("\\", r"\\"), texts)
            if not found:
                raise InputError(f"the heading of cluster {cluster} was changed by hand")
    with atomic_write(path) as draft, zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in (members | {_TEXTS: texts.encode()}).items():
            archive.writestr(name, content)


def _shown_columns(findings: Findings, model: Model) -> set[str]:
    """As many as there is room for: the described ones, and then the best separating first."""
    plan, room = model.plan, MOST_CELLS // (min(model.n_clusters, MOST_CLUSTERS) + 1)
    telling = [line.column for line in findings.contrasts]
    ranked = [*(c.name for c in plan.described), *telling, *(c.name for c in plan.fitted)]
    shown: set[str] = set()
    for name in dict.fromkeys(ranked):
        room -= min(len(levels_of(plan[name].kind)), MOST_LEVELS) + 1
        if room < 0 or len(shown) == MOST_COLUMNS:
            break
        shown.add(name)
    return shown


def _commonest(lines: list[Line]) -> list[Line]:
    """A column's lines, in their order, without the rarest levels if there are too many."""
    if len(lines) <= MOST_LEVELS + 1:
        return lines
    ranked = sorted(range(len(lines)), key=lambda at: -(lines[at][0]["share"] or 0))
    return [lines[at] for at in sorted(ranked[:MOST_LEVELS])]


def _heading(cluster: int, name: str) -> str:
    return f"Cluster {cluster}\n{_plain(name)}"


def _plain(text: str) -> str:
    """A user's text, made safe for a cell. XlsxWriter would take `<r>...</r>` for markup."""
    text = re.sub("[\ufffe\uffff]", "\ufffd", printable(shortened(text, _LONGEST_TEXT)))
    return f"{text} " if text.endswith("</r>") else text


def _pattern(field: str, line: Line) -> str:
    """The number format. The figures of an amount have three digits of its spread."""
    everyone = line[0]
    if field in ("base", "index"):
        return "#,##0"
    if field == "share_of_total" or everyone["level"] is not None:
        return "0.0%" if field != "share_of_total" and (everyone["share"] or 0) < 0.05 else "0%"
    size = max(abs(row["mean"] or 0) for row in line) or 1
    spread = (everyone["upper_quartile"] or 0) - (everyone["lower_quartile"] or 0)
    decimals = 1 - floor(log10(min(spread or size, size / 3)))
    if decimals > 8 or size >= 1e12:
        return "0.00E+00"
    # Thousands are marked from 10,000, sparing years.
    return ("#,##0" if size >= 10_000 else "0") + ("." + "0" * decimals) * (decimals > 0)


class _Writer:
    """Adds sheets that have the same heads: a column, a line of it, everyone and the clusters."""

    def __init__(self, book: Any, findings: Findings, model: Model, columns: list[list[Line]]):
        self._book, self._columns, self._plan = book, columns, model.plan
        self._profiles = findings.profiles[:MOST_CLUSTERS]
        self._headings = [
            _heading(own.cluster, model.names[own.cluster] or own.label) for own in self._profiles
        ]
        self._sizes = [
            sum(own.size for own in findings.profiles),
            *(p.size for p in self._profiles),
        ]
        common = {"font_color": INK, "valign": "vcenter"}
        self._style = cache(lambda **own: book.add_format(common | own))

    def add(self, spec: _Sheet, note: str) -> None:
        """Add the sheet, unless no line has its figures."""
        if not (blocks := [own for lines in self._columns if (own := self._rows(spec, lines))]):
            return
        sheet, style = self._book.add_worksheet(spec.name), self._style
        self._head(sheet)
        row = 3
        for block in blocks:
            for at, (label, field, line) in enumerate(block):
                edge = {"top": int(at == 0), "top_color": _RULE}
                name = _plain(line[0]["column"]) if at == 0 else ""
                sheet.write_string(row, 0, name, style(bold=True, text_wrap=True, **edge))
                sheet.write_string(row, 1, _plain(label), style(text_wrap=True, **edge))
                self._figures(sheet, row, field, line, edge)
                row += 1

        last = len(self._sizes) + 1
        sheet.merge_range(row, 0, row, last, note, style(**_NOTE))
        sheet.set_row(row, 42)

    def _rows(self, spec: _Sheet, lines: list[Line]) -> list[tuple[str, str, Line]]:
        """One column's rows on a sheet: the label, the field and the line of each."""
        if "base" in spec.figures:
            return [("", "base", lines[0])]
        kind = self._plan[lines[0][0]["column"]].kind
        terms = f" ({', '.join(kind.terms())})" if isinstance(kind, Number) and kind.terms() else ""
        return [
            (
                f"{level}: {word}".removesuffix(": ") if level else f"{word}{terms}".strip(),
                field,
                line,
            )
            for line in lines[isinstance(kind, NumberFlag) :]
            for level in [line[0]["level"]]
            for field, word in spec.figures.items()
            if line[0][field] is not None
        ]

    def _head(self, sheet: Any) -> None:
        style, last = self._style, len(self._sizes) + 1
        sheet.hide_gridlines(2)
        sheet.freeze_panes(1, 2)
        sheet.repeat_rows(0)
        sheet.set_landscape()
        sheet.fit_to_pages(1, 0)
        sheet.set_column(0, 0, 30)
        sheet.set_column(1, 1, 20)
        sheet.set_column(2, last, 15)
        sheet.set_row(0, 64)
        colours = [_GREY, *(cluster_colour(own.cluster) for own in self._profiles)]
        shares = [1, *(own.share for own in self._profiles)]
        columns = zip(["Everyone", *self._headings], colours, self._sizes, shares, strict=True)
        for at, (heading, colour, size, share) in enumerate(columns, 2):
            look = style(bg_color=colour, font_color=ink_on(colour), **_HEADING)
            sheet.write_string(0, at, heading, look)
            sheet.write_number(1, at, size, style(num_format="#,##0", align="center"))
            sheet.write_number(2, at, share, style(num_format="0%", align="center", bold=True))
        sheet.write_string(1, 0, "Rows", style(bold=True))
        sheet.write_string(2, 0, "Share of everyone", style(bold=True))

    def _figures(self, sheet: Any, row: int, field: str, line: Line, edge: dict[str, Any]) -> None:
        pattern, is_main = _pattern(field, line), field in ("mean", "share")
        for at, cell in enumerate(line, 2):
            look = edge | {"align": "center"}
            if cell[field] is None or (cell["base"] < FEWEST_ROWS and field != "base"):
                sheet.write_string(row, at, "–", self._style(**look))
                continue
            is_slight = abs((cell["share"] or 0) - (line[0]["share"] or 0)) < _LEAST_GAP
            is_plain = cell["index"] is None or (is_slight and cell["level"] is not None)
            index = 100 if is_plain else cell["index"]
            if (is_main or field in ("index", "share_of_total")) and not _LOW <= index <= _HIGH:
                look["bg_color"] = _ABOVE if index > _HIGH else _BELOW
            look["num_format"] = pattern + _MARKS[cell["beyond_chance"]] * is_main
            sheet.write_number(row, at, cell[field], self._style(**look))

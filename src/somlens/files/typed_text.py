"""Text for the types of column that neither CSV nor a spreadsheet has."""

import json
import re

import numpy as np
import polars as pl

# pandas counts these periods from 1970, as NumPy does under the name on the right.
_PERIODS = {
    **{unit: unit for unit in ("Y", "M", "D", "h", "s", "ms", "us", "ns")},
    **{"A": "Y", "H": "h", "min": "m", "T": "m", "S": "s"},
}


def is_foreign(dtype: pl.DataType) -> bool:
    """Whether Polars can only carry this type along, and neither show it nor compute with it."""
    zone = getattr(dtype, "time_zone", None) or ""
    return isinstance(dtype, pl.Extension) or zone.startswith(("+", "-"))


def as_written(column: pl.Series) -> pl.Series:
    """The column as text if neither CSV nor a spreadsheet has its type, and else as it is."""
    if isinstance(column.dtype, pl.Extension):
        return _extension_text(column.ext.storage(), column.dtype)
    if isinstance(column.dtype, pl.Datetime) and is_foreign(column.dtype):
        return _offset_text(column, column.dtype)
    if column.dtype in (pl.Categorical, pl.Enum):
        return column.cast(pl.String)
    if column.dtype == pl.Binary:
        return column.bin.encode("hex")
    if column.dtype == pl.Duration:
        return column.dt.to_string("iso")
    if column.dtype.is_nested():
        text = [json.dumps(cell, ensure_ascii=False, default=str) for cell in column.to_list()]
        return pl.Series(column.name, text, pl.String).set(column.is_null(), None)
    return column


def _extension_text(stored: pl.Series, dtype: pl.Extension) -> pl.Series:
    """pandas' periods and intervals as it shows them, and any other such type as it is stored."""
    if dtype.ext_name() == "pandas.interval":
        closed = json.loads(dtype.ext_metadata() or "{}").get("closed")
        opening = "[" if closed in ("left", "both") else "("
        closing = "]" if closed in ("right", "both") else ")"
        left, right = (as_written(end).cast(pl.String) for end in stored.struct.unnest())
        return (opening + left + ", " + right + closing).alias(stored.name)
    if dtype.ext_name() == "pandas.period":
        unit = re.sub(r"^\d+|-.*", "", json.loads(dtype.ext_metadata() or "{}").get("freq", ""))
        if unit == "Q":
            return (1970 + stored // 4).cast(pl.String) + "Q" + (stored % 4 + 1).cast(pl.String)
        if unit in _PERIODS:
            moments = stored.fill_null(0).to_numpy().astype(f"M8[{_PERIODS[unit]}]")
            text = pl.Series(stored.name, np.datetime_as_string(moments))
            return text.set(stored.is_null(), None)
    return as_written(stored)


def _offset_text(column: pl.Series, dtype: pl.Datetime) -> pl.Series:
    """Times in a zone such as +05:30, which Polars can hold but not show."""
    zone = str(dtype.time_zone)
    in_utc = column.to_physical().cast(pl.Datetime(dtype.time_unit))
    local = in_utc.dt.offset_by(f"{zone[:3]}h{zone[-2:]}m")
    return local.dt.to_string(f"%FT%T%.f{zone}")

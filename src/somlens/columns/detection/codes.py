"""Numbers that stand for "missing", such as 99 on a scale of 1 to 5, or -999 among weights.

A code looks like one, repeats, and lies where the rest of its column could not have put it.
"""

import re
from collections import Counter
from collections.abc import Mapping

import numpy as np

from somlens.arrays import Flags, Floats, Ints
from somlens.files.meaning.notation import CODE_TOLERANCE
from somlens.files.meaning.quantities import CURRENCY

# A code of one digit is an everyday number too, so it must repeat this often in its own column.
SHORT_CODE_ROWS = 3
# Beyond this share of a column of measurements, rows at a number such as 99 are a real group.
SHORT_CODE_SHARE = 0.2
# A code next to real values, as -1 is to 0, must be this many times as common as they are.
SPIKE = 5
MOST_SCALE_POINTS = 11

_REPEATED = [int(str(digit) * length) for digit in range(1, 10) for length in range(2, 11)]
_NINES = [10**length - less for length in range(2, 11) for less in range(1, 5 if length < 3 else 7)]
_NINES += [95, *(10**length - 10 for length in range(4, 11))]
_FRACTIONS = [10**length - less for length in range(1, 7) for less in (0.1, 0.01, 0.001, 0.75)]
_LIMITS: list[float] = [2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1]
# These fill the gaps in gridded data: the largest float32, and NetCDF's own.
_LIMITS += [1e20, 1e30, 1e31, 1e35, 1e36, 1e37, 1e38, 3.4e38, 3.40282e38, 3.4028235e38, 9.96921e36]
_HIGH = [7, 8, 9, *(code for code in _REPEATED if code % 10 > 5 or code > 500), *_NINES, *_LIMITS]
_LOW = [*range(1, 10), *_REPEATED, *_NINES, *_FRACTIONS, *_LIMITS, 2**15, 2**31, 1000, 10_000]
_CODES = np.unique([*_HIGH, *(code for code in _FRACTIONS if code > 99), *(-code for code in _LOW)])
_PRICE_WORDS = {"price", "prices", "fee", "cost", "fare", "preis", "prix", "precio", "msrp"}
_PRICE_WORDS |= {"charge", "charges"}
_COUNT_WORDS = {"per", "number", "count", "qty", "quantity", "hours", "hrs", "days", "years"}


def look_like_codes(values: Floats) -> Flags:
    """Which values are among those that people use as codes. Zero never is."""
    return np.asarray(abs(values - _nearest_codes(values)) <= CODE_TOLERANCE * abs(values))


def codes_in(samples: Mapping[str, tuple[Floats, list[str], str]]) -> dict[str, tuple[float, ...]]:
    """The codes of each column that has any, from its sampled numbers, its name and its symbol.

    A single cell is a typo, unless the same code is far out in other columns too.
    """
    far = {name: _far_codes(*sample) for name, sample in samples.items()}
    in_all = sum(map(Counter, far.values()), Counter[float]())
    found = {}
    for name, counts in far.items():
        least = SHORT_CODE_ROWS if all(abs(code) < 10 for code in counts) else 2
        if sum(counts.values()) >= least or any(in_all[code] > least + 1 for code in counts):
            found[name] = tuple(sorted(counts))
    return found


def _nearest_codes(values: Floats) -> Floats:
    return np.asarray(_CODES[np.searchsorted(_CODES[1:] / 2 + _CODES[:-1] / 2, values)])


def _far_codes(sample: Floats, words: list[str], symbol: str) -> dict[float, int]:
    """The rows at each value, at either end, that looks like a code and lies apart."""
    values, counts = np.unique(sample[np.isfinite(sample)], return_counts=True)
    if len(values) < 3 or (values[0] >= 0 and np.diff(values).max() <= 1):
        return {}
    like = look_like_codes(values)
    if not _PRICE_WORDS.isdisjoint(words):
        like &= (values < 0) | (values >= 9999)
    elif re.match(CURRENCY, symbol):
        like &= (values < 0) | (values >= 100)
    n_low = int(np.cumprod(like & (values < 0)).sum())
    n_high = int(np.cumprod((like & (values > 0))[::-1]).sum())
    # Each end is judged against the rest without the other's codes, so the most are tried first.
    for low, high in sorted(np.ndindex(n_low + 1, n_high + 1), key=sum, reverse=True):
        rest = slice(low, len(values) - high)
        if len(values[rest]) < 2:
            continue
        if low and not _is_far_below(values[:low], counts[:low], values[rest], counts[rest]):
            continue
        if high and not _is_far_above(values[-high:], counts[-high:], values[rest], counts[rest]):
            continue
        codes = np.delete(_nearest_codes(values), rest).tolist()
        if codes in ([7], [8]) and not _COUNT_WORDS.isdisjoint(words):
            continue  # These are a whole week, or a working day.
        return dict(zip(codes, np.delete(counts, rest).tolist(), strict=True))
    return {}


def _width(rest: Floats, counts: Ints) -> float:
    """The gap that a tail would not leave: the span of the middle 80%, or half the whole range."""
    low, high = rest[np.searchsorted(counts.cumsum(), np.array([0.1, 0.9]) * counts.sum())]
    return float(max(high - low, rest[-1] / 2 - rest[0] / 2))


def _is_scale(rest: Floats, counts: Ints) -> bool:
    """Whether these are small whole numbers that end abruptly, as answers do and counts do not."""
    is_small = -5 <= rest[0] <= rest[-1] <= MOST_SCALE_POINTS and (rest == np.rint(rest)).all()
    return bool(is_small and np.ptp(rest) <= len(rest) and counts[-1] >= 0.02 * counts.sum())


def _is_far_above(codes: Floats, rows: Ints, rest: Floats, counts: Ints) -> bool:
    """Whether `codes`, with their `rows`, lie apart above the `rest`, with their `counts`."""
    gap = codes[0] - rest[-1]
    if _is_scale(rest, counts):
        if codes[0] >= 10:
            return bool(gap >= 3 * rest[-1])
        is_whole_scale = rest[0] <= 1 and np.ptp(rest) == len(rest) - 1
        # Where many rows give 7 and many give 9, an 8 that none gives is no chance.
        is_apart = gap >= 3 or (gap == 2 and codes[0] == 9 and min(rows[0], counts[-1]) >= 8)
        # A count that dwindles from zero, as of children, may skip a number or two by chance.
        is_tail = rest[0] == 0 and codes[-1] < 9 and (np.diff(counts[-3:]) < 0).all()
        is_apart = is_apart and not (is_tail and counts[-1] < 0.1 * counts.sum())
        # A lone 7 is the code for a refusal, which few give.
        is_apart = is_apart and not (codes[-1] == 7 and rows.sum() > 0.1 * counts.sum())
        return bool(is_apart and is_whole_scale and 2 * rows.sum() <= counts.sum())
    is_group = len(codes) > 3 or rows.sum() > SHORT_CODE_SHARE * (rows.sum() + counts.sum())
    # A few values far apart, as plans or sizes have, leave no tail that one more could lie beyond.
    is_group |= 2 * len(rest) < np.ptp(rest) and len(rest) <= MOST_SCALE_POINTS < counts.mean()
    if codes[0] < 10 or (codes[0] < 100 and is_group):
        return False
    # Among 19, 29 and 49.99, a 99 is one more price.
    are_prices = np.mean([f"{value:g}".endswith("9") for value in rest[-20:]]) > 0.5
    return bool(gap >= _width(rest, counts) and not are_prices)


def _is_far_below(codes: Floats, rows: Ints, rest: Floats, counts: Ints) -> bool:
    """The same as `_is_far_above`, for negative codes below the rest."""
    gap = rest[0] - codes[-1]
    if rest[0] < 0:
        is_far = codes[-1] <= -10 or (codes[-1] <= -7 and gap >= rest[-1] - rest[0])
        return bool(is_far and gap >= _width(rest, counts))
    # The rest are never negative. But -2, -1, 1, 2 is a scale, and -1 may just come before 0.
    if set(-codes) == set(rest[rest > 0]):
        return False
    is_spike = rows.max() >= SPIKE * counts[:3].max()
    if codes[-1] <= -10:
        return bool(rows.max() > 1 or gap >= _width(rest, counts))
    if _is_scale(rest, counts):
        return bool(gap >= 2)
    is_usual = len(rest) > MOST_SCALE_POINTS and not {-1, -8, -9}.isdisjoint(codes)
    is_sparse = is_usual and rest[MOST_SCALE_POINTS] > 2 * MOST_SCALE_POINTS
    return bool(is_usual and (is_spike or is_sparse or (gap >= 3 and rows.max() >= 3)))

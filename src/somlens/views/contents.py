"""What a report shows: the findings cut to a page, in a form that can be saved and drawn again.

The saved form is private, and may change with any release. It holds only what the page shows.
"""

import hashlib
import math
import platform
import re
import shlex
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise
from pathlib import Path, PurePath
from typing import Any

import msgspec
import numba
import numpy as np
import polars as pl

import somlens
from somlens.arrays import Floats, Ints
from somlens.errors import InputError
from somlens.explain.contrasts import Contrast
from somlens.explain.distributions import Distribution
from somlens.explain.findings import MOST_CLUSTERS, Findings
from somlens.explain.members import Members
from somlens.explain.picture import Picture, Plane
from somlens.explain.profiles import Profile
from somlens.explain.solutions import Solution
from somlens.explain.traits import Trait
from somlens.explain.trust import ScoredConfusion
from somlens.explain.verdict import MOST_WARNINGS
from somlens.model.model import Model
from somlens.model.rule import look_up
from somlens.views import colours, geometry
from somlens.wording import printable, shortened

# These keep a page bounded. `--json` has everything.
MOST_CLASSES, MOST_CONTRASTS, MOST_PLANES, MOST_DESCRIBED_PLANES = 48, 60, 48, 18
MOST_COMMAND_CHARACTERS = 2_000
# A larger map is drawn in blocks, as its cells would be under ten pixels wide.
MOST_UNITS = 2_500
# All planes together get this many cells, each of which takes about 45 bytes.
MOST_CELLS = 25_000
# All distributions together get this many bars and shares, each of which takes about 30 bytes.
MOST_BARS = 16_000
LABEL_LENGTH = 60


@dataclass(frozen=True)
class Contents:
    """All that a report shows, except what it reads from the model."""

    findings: Findings
    """Long lists are cut short, and figures that could be one row's own are rounded."""
    totals: dict[str, int]
    """How many placed rows, fitted columns' contrasts, planes and classes there were in all."""
    title: str
    command: str
    recuts: dict[int, str]
    """By k, the command or the call that makes another solution."""
    versions: dict[str, str]

    def followed_by(self, command: str) -> "Contents":
        """The contents with one more command on their record."""
        return replace(self, command=_command(f"{self.command} && {command}"))


def contents_of(
    findings: Findings, model: Model, command: str, title: str | None = None
) -> Contents:
    """The contents of a report. `command` is the command line or the call that made the model."""
    fitted_columns = {column.name for column in model.plan.fitted}
    fitted = [line for line in findings.contrasts if line.column in fitted_columns]
    described = [line for line in findings.contrasts if line.column not in fitted_columns]
    stability, confusion, members = findings.stability, findings.confusion, findings.members
    planes = findings.picture.planes
    painted = tuple(plane for plane in planes if plane.column not in fitted_columns)
    planes = _leading(painted)[:MOST_DESCRIBED_PLANES] + planes[len(painted) :]
    picture, marks = shown_picture(replace(findings.picture, planes=planes), MOST_PLANES)
    distributions = _distributions(findings)
    compared = {own.column for own in distributions}
    shown = replace(
        findings,
        source=printable(PurePath(findings.source).name),
        warnings=findings.warnings[:MOST_WARNINGS],
        profiles=tuple(map(_profile, findings.profiles[:MOST_CLUSTERS])),
        contrasts=tuple(map(_contrast, fitted[:MOST_CONTRASTS] + described[:MOST_CONTRASTS])),
        distributions=distributions,
        pairs=tuple(
            replace(pair, overlaps=tuple(own for own in pair.overlaps if own[0] in compared))
            for pair in findings.pairs
        ),
        members=members and _members(members, marks),
        stability=stability and replace(stability, clusters=stability.clusters[:MOST_CLUSTERS]),
        confusion=confusion and _confusion(confusion),
        picture=picture,
        solutions=tuple(map(_solution, findings.solutions)),
    )
    totals = {
        "placed": sum(profile.size for profile in findings.profiles),
        "contrasts": len(fitted),
        "planes": len(findings.picture.planes),
        "classes": len(confusion.classes) if confusion else 0,
    }
    versions = {"somlens": somlens.__version__, "Python": platform.python_version()}
    versions |= {"NumPy": np.__version__, "Numba": numba.__version__, "Polars": pl.__version__}
    recuts = {own.k: _command(_recut(command, findings.source, own.k)) for own in shown.solutions}
    return Contents(shown, totals, title or "", _command(command), recuts, versions)


def shown_picture(picture: Picture, most_planes: int) -> tuple[Picture, Ints]:
    """The picture with only its first planes, in blocks if very large; and each mark's block."""
    blocks: Ints = np.arange(len(picture.counts))
    n_marks = min(len(picture.counts), MOST_UNITS)
    picture = replace(picture, planes=picture.planes[: min(most_planes, MOST_CELLS // n_marks)])
    if picture.grid and picture.grid.n_units > MOST_UNITS:
        picture, blocks = geometry.in_blocks(picture, MOST_UNITS)
    planes = [replace(plane, values=_plane_values(plane, picture)) for plane in picture.planes]
    return replace(picture, planes=tuple(planes)), blocks


class _Saved(msgspec.Struct):
    checksum: str
    contents: msgspec.Raw


def encode_contents(contents: Contents, model: Model) -> bytes:
    """`contents` as JSON, with a checksum that ties them to `model`."""
    text = msgspec.json.encode(contents, enc_hook=lambda array: array.tolist())
    return msgspec.json.encode(_Saved(_checksum(text, model), msgspec.Raw(text)))


def load_contents(path: Path, model: Model) -> Contents:
    """The contents saved at `path`, if they are those of `model`, whatever its names now are."""
    try:
        saved = msgspec.json.decode(path.read_bytes(), type=_Saved)
        if saved.checksum != _checksum(bytes(saved.contents), model):
            raise InputError(f"{path} belongs to another model, or was edited")
        return msgspec.json.decode(saved.contents, type=Contents, dec_hook=_array)
    except OSError as error:
        raise InputError(f"{path} cannot be opened ({error.strerror})") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is damaged, or is from another release of somlens") from error


def _checksum(text: bytes, model: Model) -> str:
    roles = [(column.name, column.role) for column in model.plan.columns]
    fit = model.recipe.method, model.centres.tolist(), model.sizes.tolist(), roles
    return hashlib.sha256(text + ascii(fit).encode()).hexdigest()


def _array(_: type, items: Any) -> Any:
    return np.array(items)


def _command(command: str) -> str:
    return printable(shortened(command, MOST_COMMAND_CHARACTERS))


def _recut(command: str, source: str, k: int) -> str:
    """The command or the call that makes `k` clusters where `command` made the model."""
    if not command.startswith("somlens "):
        return f"model.recut(X, {k})"
    words = shlex.split(command)
    stem = PurePath(source.removesuffix(".gz")).stem
    folder = f"{stem}-{k}.somlens"
    if words[1] != "cluster" or any(word.startswith("--like") for word in words):
        given = (word for before, word in pairwise(words) if before in ("-o", "--output"))
        return shlex.join(
            ["somlens", "edit", next(given, "MODEL"), source, "-k", str(k), "-o", folder]
        )
    # An option's value is joined to it, or is the next word.
    replaced = ("-k", "--clusters", "-o", "--output")
    kept = [
        word
        for before, word in pairwise(["", *words])
        if before not in replaced and not re.match("-[ko]|--(clusters|output)(=|$)|--force$", word)
    ]
    return shlex.join([*kept, "-k", str(k), "-o", folder])


def _solution(solution: Solution) -> Solution:
    profiles, picture = map(_profile, solution.profiles), shown_picture(solution.picture, 0)[0]
    return replace(solution, profiles=tuple(profiles), picture=picture)


def _leading(planes: tuple[Plane, ...]) -> tuple[Plane, ...]:
    """The planes with every column's first before any column's second, and so on."""
    columns = [plane.column for plane in planes]
    turns = [at - columns.index(column) for at, column in enumerate(columns)]
    return tuple(planes[at] for at in np.argsort(turns, kind="stable"))


def _distributions(findings: Findings) -> tuple[Distribution, ...]:
    """As many as there is room for, the best separating column first."""
    ranks = {line.column: -line.separation for line in reversed(findings.contrasts)}
    ranked = sorted(findings.distributions, key=lambda own: ranks[own.column])
    bars = accumulate(len(own.shares) * max(len(own.shares[-1] or ()), 16) for own in ranked)
    return tuple(own for own, total in zip(ranked, bars, strict=True) if total <= MOST_BARS)


def _members(members: Members, blocks: Ints) -> Members:
    labels = tuple(printable(shortened(label, LABEL_LENGTH)) for label in members.labels)
    marks = look_up(blocks, np.array(members.marks)).tolist()
    return replace(members, labels=labels, marks=tuple(marks))


def _profile(profile: Profile) -> Profile:
    traits, described = (tuple(map(_trait, own)) for own in (profile.traits, profile.described))
    return replace(profile, traits=traits, described=described)


def _trait(trait: Trait) -> Trait:
    if not trait.quantiles or trait.kind == "mean":
        return trait
    spread = trait.axis[1] - trait.axis[0]
    quantiles = tuple(tuple(_rounded(value, spread) for value in own) for own in trait.quantiles)
    return replace(trait, value=quantiles[0][2], everyone=quantiles[1][2], quantiles=quantiles)


def _contrast(line: Contrast) -> Contrast:
    """The line as its texts show it, for the first clusters and, last, for everyone."""
    texts = (*line.texts[:-1][:MOST_CLUSTERS], line.texts[-1])
    # A median can be one row's own value, so only shares are kept as numbers.
    shares = line.values[:-1][:MOST_CLUSTERS] if line.is_share else ()
    return replace(line, values=shares, texts=texts, leanings=line.leanings[:-1][:MOST_CLUSTERS])


def _confusion(confusion: ScoredConfusion) -> ScoredConfusion:
    """The first classes in the order of their main clusters, so that agreement is a diagonal."""
    order = np.argmax(confusion.counts, axis=1).argsort(kind="stable")[:MOST_CLASSES].tolist()
    return replace(
        confusion,
        classes=tuple(confusion.classes[at] for at in order),
        counts=tuple(confusion.counts[at][:MOST_CLUSTERS] for at in order),
    )


def _plane_values(plane: Plane, picture: Picture) -> Floats:
    """A map's values as the page prints them. A scatter's can be one row's, and are only shades."""
    low, high = float(plane.values.min()), float(plane.values.max())
    if picture.grid is None:
        up = colours.steps_of(plane.values, high) / (colours.STEPS - 1)
        return np.asarray(_rounded(low, high - low) * (1 - up) + _rounded(high, high - low) * up)
    if plane.is_share:
        return plane.values
    return np.array([_rounded(value, high - low) for value in plane.values.tolist()])


def _rounded(value: float, spread: float) -> float:
    """`value` to the third significant digit of `spread`, which is all that a page can show."""
    # The very largest floats would round up to infinity.
    if not 0 < spread < math.inf or abs(value) > 1e308:
        return value
    return round(value, 2 - math.floor(math.log10(spread)))

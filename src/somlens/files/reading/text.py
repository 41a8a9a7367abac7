"""A file's bytes as text, a chunk at a time."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from somlens.errors import InputError
from somlens.files.limits import check_packing

CHUNK_BYTES = 8 << 20
"""Enough for Polars to use every core, and little enough for a batch to stay near 30 MB."""
LIKELIHOODS = {
    **dict.fromkeys(("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"), 1.0),
    **dict.fromkeys(("cp1250", "cp1254", "cp1257"), 0.45),
    **dict.fromkeys(("cp1251", "cp1253", "cp1255", "cp1256", "cp874"), 0.25),
    **dict.fromkeys(("mac-roman", "cp850", "iso8859-2", "koi8-r", "euc_jis_2004"), 0.2),
    **dict.fromkeys(("gb18030", "big5hkscs", "cp932", "cp949"), 0.25),
}
"""What spreadsheets save, with a factor for chardet's score. Without one, "Città" is Russian."""
_CLEAR_LEAD = 1.25
"""How far the best reading must score above a different one."""
_TELLING_LINES = 500
_LINE_BYTES = 1 << 16


class Text:
    """The text of a plain or gzipped file. It can be read many times."""

    def __init__(self, path: Path, source: str, encoding: str | None) -> None:
        self.path = path
        self.source = source
        self.encoding = encoding
        """If not given, None until something other than ASCII is met."""
        self.share_read = 0.0

    def __iter__(self) -> Iterator[str]:
        decoder = None
        lines = 1
        for chunk in self._chunks():
            if self.encoding is None and not chunk.isascii():
                self.encoding = _detect_encoding(chunk, self.source)
            if decoder is None and self.encoding:
                decoder = codecs.getincrementaldecoder(self.encoding)()
            try:
                text = decoder.decode(chunk, final=not chunk) if decoder else chunk.decode("ascii")
            except UnicodeError as error:
                lines += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise InputError(
                    f"{self.source}, line {lines}: this is not {self.encoding} text. "
                    "Name the file's encoding with --encoding, or save it as UTF-8."
                ) from error
            # Windows may put a mark before the text, and DOS one after it.
            yield (text.removeprefix("\ufeff") if lines == 1 else text).removesuffix("\x1a")
            lines += text.count("\n")

    def _chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, then one empty chunk that flushes a decoder."""
        size = self.path.stat().st_size
        with self.path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            try:
                while chunk := stream.read(CHUNK_BYTES):
                    chunk += stream.readline(_LINE_BYTES)  # half a character would mislead chardet
                    check_packing(file.tell(), stream.tell(), self.source)
                    self.share_read = file.tell() / size
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{self.source} is a damaged or cut-off gzip file ({error}). Copy it again."
                ) from error
        yield b""


def _detect_encoding(chunk: bytes, source: str) -> str:
    import chardet  # Not at the top: most tables are ASCII, and it would slow every start.

    sample = chunk if b"\0" in chunk else _telling_cells(chunk)  # UTF-16 cannot be cut up
    guesses = chardet.detect_all(
        sample, ignore_threshold=True, include_encodings=LIKELIHOODS, compat_names=False
    )
    scores = {name: g["confidence"] * LIKELIHOODS[name] for g in guesses if (name := g["encoding"])}
    best = max(scores, key=scores.__getitem__, default="utf-8")
    for rival in (n for n in scores if n != best and scores[n] * _CLEAR_LEAD > scores[best]):
        for word in sample.split():
            ours, theirs = (word.decode(name, "replace")[:30] for name in (best, rival))
            if ours != theirs:
                raise InputError(
                    f"{source} is not UTF-8, and has either {ours!r} or {theirs!r}. "
                    f"Say which with --encoding {best} or --encoding {rival}, or save it as UTF-8."
                )
    return best


def _telling_cells(chunk: bytes) -> bytes:
    """Cells in ASCII are the same in every encoding, and would drown the few that tell."""
    lines = islice((line for line in chunk.splitlines() if not line.isascii()), _TELLING_LINES)
    cells = (cell for line in lines for cell in re.split(rb'[,;\t"]', line))
    return b" ".join(dict.fromkeys(cell for cell in cells if not cell.isascii())) + b"\n"

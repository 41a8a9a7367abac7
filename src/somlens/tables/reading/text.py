"""A file's bytes as text, a chunk at a time."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from somlens.errors import InputError
from somlens.tables.limits import check_packing

CHUNK_BYTES = 8 << 20
"""Enough for Polars to use every core, and little enough for a batch to stay near 30 MB."""
LIKELY_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "gb18030", "cp932")
"""Each further one is mistaken for these in short files: with Cyrillic, "Café" is Russian."""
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
                self.encoding = _detect_encoding(chunk)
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


def _detect_encoding(chunk: bytes) -> str:
    import chardet  # Not at the top: most tables are ASCII, and it would slow every start.

    # Cells in ASCII are the same in every encoding, and would drown the few that tell.
    lines = islice((line for line in chunk.splitlines() if not line.isascii()), _TELLING_LINES)
    cells = (cell for line in lines for cell in re.split(rb'[,;\t"]', line))
    sample = b" ".join(cell for cell in cells if not cell.isascii())
    return chardet.detect(sample, include_encodings=LIKELY_ENCODINGS)["encoding"] or "utf-8"

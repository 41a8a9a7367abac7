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
from somlens.files.reading.source import Snapshot

# This is enough for Polars to use every core, and keeps a batch near 30 MB.
CHUNK_BYTES = 8 << 20
_SAMPLE_LINES = 500
_LONGEST_LINE = 1 << 16
_SHOWN_CHARACTERS = 40
# These are what spreadsheets save in. chardet also knows those of mainframes and old terminals.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "mac-roman", "iso8859-2", "koi8-r"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1255", "cp1256", "cp1257", "cp874"),
    *("gb18030", "big5hkscs", "cp932", "euc_jis_2004", "cp949"),
)
# A sign, as in £5, °C or m², belongs to no language, and chardet would take it for a letter.
_SIGN = re.compile(rb"(?<![@-\xff])[A-Za-z]?[\x80-\xff][A-Za-z]?(?![@-\xff])")
_DIGIT_SPACE = re.compile(rb"(?<=[0-9])\xa0")


class TextFile:
    """The text of a plain or gzipped file, in one encoding. It can be read many times."""

    def __init__(self, path: Path, source: str, encoding: str | None) -> None:
        self._path, self._source = path, source
        self._snapshot = Snapshot(path, source)
        self.share_read = 0.0
        """How far into the file the latest reading has come, from 0 to 1."""
        self.notices: tuple[str, ...] = ()
        self._encoding = encoding or self._detect_encoding()

    def __iter__(self) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(self._encoding)()
        for number, chunk in enumerate(self._chunks()):
            try:
                text = decoder.decode(chunk, final=not chunk)
            except UnicodeError as error:
                line = 1 + sum(text.count("\n") for text in islice(self, number))
                line += chunk.count(b"\n", 0, getattr(error, "start", 0))
                raise InputError(
                    f"{self._source}, line {line}: this is not {self._encoding} text. "
                    "Name the file's encoding with --encoding, or save it as UTF-8."
                ) from error
            # Windows may put a byte-order mark before the text, and DOS a Ctrl-Z after it.
            yield (text.removeprefix("\ufeff") if number == 0 else text).removesuffix("\x1a")

    def _detect_encoding(self) -> str:
        """The encoding that chardet finds in the first words that are not ASCII."""
        cells: list[bytes] = []
        for chunk in (chunk for chunk in self._chunks() if not chunk.isascii()):
            cells += _non_ascii_cells(chunk)
            if len(cells) >= _SAMPLE_LINES:
                break
        if not cells:
            return "utf-8"
        import chardet  # Most tables are ASCII, and need not wait for this import.

        # Null bytes are a sign of UTF-16 or UTF-32, whose cells cannot be told apart as bytes.
        start = next(self._chunks())
        sample = start if b"\0" in start else _words(cells)
        found = chardet.detect(sample, include_encodings=_ENCODINGS, prefer_superset=True)
        encoding = codecs.lookup(found["encoding"] or "utf-8").name
        if not encoding.startswith("utf"):
            shown = b" ".join(dict.fromkeys(cells)).decode(encoding, "replace")[:_SHOWN_CHARACTERS]
            self.notices = (
                f"Read the text as {encoding}, which gives {shown.strip()!r}. "
                "If that looks wrong, use --encoding.",
            )
        return encoding

    def _chunks(self) -> Iterator[bytes]:
        """The unpacked bytes, and then one empty chunk to flush a decoder."""
        self._snapshot.check()
        size = self._path.stat().st_size
        with self._path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file
            try:
                while chunk := stream.read(CHUNK_BYTES):
                    # A chunk ends with its line, because half a character would mislead chardet.
                    chunk += stream.readline(_LONGEST_LINE)
                    self._snapshot.check()
                    check_packing(file.tell(), stream.tell(), self._source)
                    self.share_read = file.tell() / size
                    yield chunk
            except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                raise InputError(
                    f"{self._source} is a damaged or cut-off gzip file ({error}). Copy it again."
                ) from error
        self._snapshot.check()
        yield b""


def _non_ascii_cells(chunk: bytes) -> list[bytes]:
    """The first cells that are not ASCII. The others read alike anyway, and would drown these."""
    lines = islice((line for line in chunk.splitlines() if not line.isascii()), _SAMPLE_LINES)
    return [cell for line in lines for cell in re.split(rb'[,;\t"]', line) if not cell.isascii()]


def _words(cells: list[bytes]) -> bytes:
    r"""What tells the language of these cells: each different one that has words, on a line.

    If most are UTF-8, the rest are damage, which the decoder will name by its line.

    >>> _words([b"\xa35", b"K\xf6ln", b"20 \xb0C", b"K\xf6ln"])
    b'K\xf6ln\n\n'
    """
    # One Chinese or Korean character is often valid UTF-8 by chance.
    valid = [c for c in cells if len(c) > 2 and c.decode("utf-8", "ignore").encode() == c]
    if 2 * len(valid) >= len(cells):
        cells = valid
    worded = (_SIGN.sub(b" ", _DIGIT_SPACE.sub(b" ", cell)) for cell in dict.fromkeys(cells))
    return b"".join(cell + b"\n" for cell in worded if not cell.isascii()) + b"\n"

"""The bytes and the text of a file, of standard input or of a file object, as often as they are needed."""

import io
import mmap
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, TextIO, TypeAlias

import charset_normalizer
import pyarrow as pa

from sapwood.data.encode import suggestion

Source: TypeAlias = Path | pa.Buffer  # `pa.input_stream` opens either, and decompresses a path by its suffix

ENCODINGS = ["utf_8", "utf_16", "gb18030", "cp1252"]  # among all there are, short GBK passes for Korean
ENCODING_SAMPLE = 1 << 20


def open_source(file: Any) -> Source:
    """``file`` is a path, ``"-"`` or a binary file object."""
    if file == "-" or hasattr(file, "read"):
        return _spooled(sys.stdin.buffer if file == "-" else file)
    path = Path(file).expanduser()
    if path.is_dir():
        raise IsADirectoryError(f"{file} is a folder: name one file in it")
    if not path.exists():
        others = [other.name for other in path.parent.iterdir()] if path.parent.is_dir() else []
        raise FileNotFoundError(f"there is no file {file}{suggestion(path.name, others)}")
    if path.is_file():
        return path
    with path.open("rb") as pipe:
        return _spooled(pipe)


def _spooled(stream: BinaryIO) -> pa.Buffer:
    """A pipe can be read only once. Its copy has no name, so it goes with the process, however that ends."""
    with tempfile.TemporaryFile() as copy:
        shutil.copyfileobj(stream, copy)
        copy.flush()
        return pa.py_buffer(mmap.mmap(copy.fileno(), 0, access=mmap.ACCESS_READ) if copy.tell() else b"")


def detect_encoding(source: Source) -> str:
    with pa.input_stream(source) as stream:
        sample = bytearray(stream.read(ENCODING_SAMPLE))
        while sample[-1:] >= b"0" and (more := stream.read(2)):  # do not cut a character in two
            sample += more
    matches = charset_normalizer.from_bytes(sample, cp_isolation=ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise ValueError("the file is not text in UTF-8, UTF-16, GBK or Windows-1252. If it is text, pass `encoding`")
    return max(matches, key=lambda match: match.encoding == "utf_8").encoding


@contextmanager
def open_text(source: Source, encoding: str) -> Iterator[TextIO]:
    try:
        text = io.TextIOWrapper(pa.input_stream(source), encoding, newline="")
    except LookupError:
        raise ValueError(f"`encoding={encoding!r}` is not known. Try 'utf-8', 'gbk' or 'cp1252'") from None
    try:
        with text:
            yield text
    except UnicodeError as error:
        raise ValueError(f"the file is not all {encoding} ({error}). Pass `encoding`, such as 'gbk'") from None

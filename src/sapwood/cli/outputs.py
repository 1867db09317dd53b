"""Where results go: standard output, or files that never replace an input."""

import os
import sys
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from sapwood._files import atomic_write
from sapwood.cli.terminal import aligned

if TYPE_CHECKING:
    import pandas as pd

PICTURES = (".svg", ".png", ".pdf")
TABLES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")
DATA_SUFFIXES = (*TABLES, ".xls", ".ods", ".arff", ".data", ".sav", ".dta", ".sas7bdat", ".xpt")


def check_outputs(inputs: Iterable[str | None], *outputs: tuple[str | None, Collection[str] | None]) -> None:
    """Refuse, before any work is done, a path that cannot be written or that holds an input.

    Each output comes with the suffixes that it may have, or None for any but those of tables.
    """
    read = [os.fstat(0) if path == "-" else Path(path).stat() for path in inputs if path and _is_there(path)]
    taken = set()
    for name, suffixes in outputs:
        if name is None or name == "-":
            continue
        path = Path(name)
        if path.is_dir():
            raise IsADirectoryError(f"{name} is a folder: name a file in it")
        if path.is_file() and any(os.path.samestat(path.stat(), source) for source in read):
            raise ValueError(f"{name} is an input of this command, and would be lost. Write to another file")
        if path.resolve() in taken:
            raise ValueError(f"two results would be written to {name}. Give each its own file")
        if not path.resolve().parent.is_dir():
            raise FileNotFoundError(f"cannot write {name}: there is no folder {path.parent}")
        if suffixes is None and path.suffix.lower() in DATA_SUFFIXES:
            raise ValueError(f"cannot write {name}: the result is not a table, so give it another suffix")
        if suffixes is not None and path.suffix.lower() not in suffixes and not _is_device(path):
            raise ValueError(f"cannot write {name}: the name must end in {' or '.join(suffixes)}")
        taken.add(path.resolve())


def _is_there(path: str) -> bool:
    return path == "-" or Path(path).is_file()


def _is_device(path: Path) -> bool:
    return path.exists() and not path.is_file()


@contextmanager
def destination(path: str | None) -> Iterator[BinaryIO]:
    if path is None or path == "-":
        sys.stdout.flush()
        yield sys.stdout.buffer
        sys.stdout.buffer.flush()
    else:
        with atomic_write(path) as stream:
            yield stream


def write_tables(path: str | None, blocks: Iterable[Any], separator: str = ",", **style: Any) -> None:
    """Write Arrow tables in the format that the path's suffix names."""
    from sapwood.files.write import write_csv, write_parquet

    suffix = Path(path or "").suffix.lower()
    with destination(path) as stream:
        if suffix == ".parquet":
            write_parquet(stream, blocks)
        elif suffix == ".xlsx":
            from sapwood.files.xlsx import write_xlsx

            write_xlsx(stream, blocks)
        else:
            separator = "\t" if suffix == ".tsv" else "," if (suffix, separator) == (".csv", "\t") else separator
            write_csv(stream, blocks, separator, **style)


def give_frame(
    frame: "pd.DataFrame", path: str | None, as_json: bool, lang: str, shown: list[str] | None = None
) -> None:
    """A result table to a file, as JSON, or for the eye with only the ``shown`` columns."""
    if path is not None:
        import pyarrow as pa

        table = pa.Table.from_pandas(frame, preserve_index=False)
        write_tables(path, [table], mark=path != "-" and not frame.to_csv().isascii())
    elif as_json:
        print_json(records(frame))
    else:
        from sapwood.explain.language import heading

        print(frame_text(frame[shown or frame.columns].rename(columns=lambda name: heading(name, lang))))


def frame_text(frame: "pd.DataFrame") -> str:
    from sapwood.explain.spelling import rounded

    def spelt(cell: Any) -> Any:
        return "" if cell is None or cell != cell else rounded(cell) if isinstance(cell, float) else cell

    return aligned([frame.columns, *([spelt(cell) for cell in row] for row in frame.itertuples(index=False))])


def records(frame: "pd.DataFrame") -> list[dict[str, Any]]:
    return frame.astype(object).where(frame.notna(), None).to_dict("records")


def print_json(result: Any) -> None:
    import msgspec

    plain = msgspec.json.encode(result, enc_hook=lambda value: value.item() if hasattr(value, "item") else str(value))
    print(msgspec.json.format(plain.decode()))

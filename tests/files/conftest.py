import pytest

from sapwood import read_table


@pytest.fixture
def read(tmp_path):
    """Read text, or bytes, as a file."""

    def read(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, **options)

    return read


@pytest.fixture
def column(read):
    """Read cells as the middle column of a table, and give its values with None for missing."""

    def column(*cells, separator=",", **options):
        rows = [("name", "x", "class"), *((f"r{i}", f'"{cell}"', "ab"[i % 2]) for i, cell in enumerate(cells))]
        x = read("".join(separator.join(row) + "\n" for row in rows), **options)["x"]
        return x.astype(object).where(x.notna(), None).tolist()

    return column

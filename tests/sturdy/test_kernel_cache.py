"""Compiled kernels on disk."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import sapwood
from sapwood._kernel_cache import VERSIONS_KEPT
from tests.sturdy.processes import output, start

# Prints the answer, and whether it had to compile.
MIDPOINT = """
from numba.core import event
from sapwood.learn.thresholds import midpoint
with event.install_recorder("numba:compile") as seen:
    print(midpoint(1.0, 2.0), "compiled" if seen.buffer else "loaded")
"""
PAIR = "from collections import namedtuple; Pair = namedtuple('Pair', '{}')"
FIRST = "from sapwood.first import first; from sapwood.pair import Pair; print(first(Pair(1, 2)))"


def test_two_cold_processes_share_one_cache_and_a_third_compiles_nothing(tmp_path):
    cold = [start(MIDPOINT, tmp_path), start(MIDPOINT, tmp_path)]
    assert [process.communicate()[0].split()[0] for process in cold] == ["1.5", "1.5"]
    assert output(MIDPOINT, tmp_path) == "1.5 loaded"


@pytest.mark.parametrize("damage", [lambda whole: b"", lambda whole: whole[:600] + bytes(400) + whole[1000:]])
def test_a_damaged_file_is_compiled_again_and_replaced(tmp_path, damage):
    output(MIDPOINT, tmp_path)
    for file in tmp_path.rglob("*.nbc"):
        file.write_bytes(damage(file.read_bytes()))
    assert [output(MIDPOINT, tmp_path) for _ in range(2)] == ["1.5 compiled", "1.5 loaded"]


def test_it_runs_where_nothing_can_be_written(tmp_path):
    (tmp_path / "file").touch()
    assert output(MIDPOINT, tmp_path / "file" / "cache") == "1.5 compiled"


def test_it_runs_on_a_full_disk_and_leaves_no_part_of_a_file(tmp_path):
    pytest.importorskip("resource")
    limit = "import resource, sys; sys.dont_write_bytecode = True; resource.setrlimit(resource.RLIMIT_FSIZE, (99, 99))"
    assert output(limit + MIDPOINT, tmp_path) == "1.5 compiled"
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_the_versions_that_were_used_longest_ago_are_removed(tmp_path):
    old = [tmp_path / "kernels" / f"{day:016x}" for day in range(VERSIONS_KEPT + 2)]
    foreign = tmp_path / "kernels" / "mine"
    for day, folder in enumerate([foreign, *old]):
        folder.mkdir(parents=True)
        os.utime(folder, (day * 86_400, day * 86_400))
    output(MIDPOINT, tmp_path)
    assert [folder for folder in old if folder.exists()] == old[3:]
    assert foreign.exists()


@pytest.fixture
def package(tmp_path):
    """A copy of the package, with a kernel that reads a named tuple from another file."""
    copy = shutil.copytree(Path(sapwood.__file__).parent, tmp_path / "sapwood", ignore=lambda *_: ["__pycache__"])
    (copy / "first.py").write_text("from sapwood._jit import kernel\n@kernel\ndef first(pair): return pair.a")
    (copy / "pair.py").write_text(PAIR.format("a b"))
    return copy


def test_a_change_anywhere_in_the_package_is_noticed(package, tmp_path):
    options = {"cwd": tmp_path, "env": {"PYTHONDONTWRITEBYTECODE": "1"}}
    assert output(FIRST, tmp_path / "cache", **options) == "1"
    assert list(tmp_path.rglob("*.nbc"))
    (package / "pair.py").write_text(PAIR.format("b a"))
    assert output(FIRST, tmp_path / "cache", **options) == "2"


def test_nothing_is_kept_if_the_package_changed_after_it_was_imported(package, tmp_path):
    edit = f"import pathlib, sapwood.first; pathlib.Path('sapwood/pair.py').write_text({PAIR.format('b a')!r})\n"
    assert output(edit + FIRST, tmp_path / "cache", cwd=tmp_path) == "2"
    assert not list(tmp_path.rglob("*.nbc"))


def test_a_terminal_sees_progress_while_compiling_and_not_while_loading(tmp_path):
    pty = pytest.importorskip("pty")
    screen, terminal = pty.openpty()
    with os.fdopen(screen, "rb") as shown, os.fdopen(terminal, "wb", buffering=0) as typed:
        for _ in range(2):
            output(MIDPOINT, tmp_path, stderr=typed)
            typed.write(b"END\n")
        notice, counter, warm = (shown.readline() for _ in range(3))
    assert b"compiling" in notice
    assert b"function 1, 0 s" in counter
    assert warm.strip() == b"END"


def test_a_notebook_sees_progress(tmp_path):
    stream = "import io, sys; sys.stderr = type('OutStream', (io.StringIO,), {'__module__': 'ipykernel.iostream'})()"
    assert "function 1" in output(f"{stream}{MIDPOINT}print(sys.stderr.getvalue())", tmp_path)


def test_a_pipe_sees_no_progress(tmp_path):
    assert start(MIDPOINT, tmp_path, stderr=subprocess.PIPE).communicate() == ("1.5 compiled\n", "")

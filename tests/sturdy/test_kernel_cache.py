"""Compiled kernels on disk."""

import os
import subprocess

import pytest

from sapwood._kernel_cache import VERSIONS_KEPT
from tests.sturdy.processes import output, start

# Prints the answer, and whether it had to compile.
MIDPOINT = """
from numba.core import event
from sapwood.learn.thresholds import midpoint
with event.install_recorder("numba:compile") as seen:
    print(midpoint(1.0, 2.0), "compiled" if seen.buffer else "loaded")
"""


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


def test_a_change_to_a_callee_in_another_file_is_noticed(tmp_path):
    header = "from sapwood._jit import kernel\n"
    (tmp_path / "outer.py").write_text(header + "from inner import g\n@kernel\ndef f(): return g()")
    for value in (1, 22):
        (tmp_path / "inner.py").write_text(header + f"@kernel\ndef g(): return {value}")
        assert output("from outer import f; print(f())", tmp_path, cwd=tmp_path) == str(value)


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

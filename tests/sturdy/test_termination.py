"""SIGTERM leaves no temporary file, and a program keeps its own handling of signals."""

import signal
import subprocess
import sys

import pytest

from tests.sturdy.processes import output, start

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows ends a process without telling it")

WRITING = """
import os, signal
from sapwood._files import atomic_write
{before}
with atomic_write("model.json") as stream:
    stream.write(b"new")
    signal.raise_signal(signal.{name})
"""


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP"])
def test_a_write_that_is_terminated_leaves_the_old_file_and_no_draft(tmp_path, name):
    (tmp_path / "model.json").write_text("old")
    process = start(WRITING.format(before=f"signal.signal(signal.{name}, signal.SIG_DFL)", name=name), cwd=tmp_path)
    process.communicate()
    assert process.returncode == -getattr(signal, name)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"model.json": "old"}


def test_a_program_s_own_handler_is_left_in_charge(tmp_path):
    handler = "signal.signal(signal.SIGTERM, lambda *_: print('mine'))"
    assert output(WRITING.format(before=handler, name="SIGTERM"), cwd=tmp_path) == "mine"
    assert (tmp_path / "model.json").read_text() == "new"


def test_importing_fitting_and_saving_leave_the_signals_as_they_were(tmp_path):
    code = "import signal, sapwood; sapwood.CARTClassifier().fit([[1], [2]], [3, 4]).save('model.json')\n"
    assert output(code + "print(signal.getsignal(signal.SIGTERM).name)", mode="auto", cwd=tmp_path) == "SIG_DFL"


def test_a_terminated_command_leaves_no_copy_of_standard_input(tmp_path):
    code = "from sapwood.cli import main; main(['fit', '-'])"
    with start(code, mode="auto", stdin=subprocess.PIPE, env={"TMPDIR": str(tmp_path)}) as process:
        process.stdin.write("x,y\n" + "1,a\n2,b\n" * 50_000)  # more than a pipe holds, so the copy has begun
        process.stdin.flush()
        process.terminate()
        assert process.wait() == -signal.SIGTERM
    assert not list(tmp_path.iterdir())

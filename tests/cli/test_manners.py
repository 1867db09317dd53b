"""Mistakes, pipes and terminals."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

COMMAND = [sys.executable, "-m", "sapwood"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit loans.csv -t staus", "did you mean 'status'"),
        ("fit loan.csv -t status", "did you mean 'loans.csv'"),
        ("fit loans.csv", "--target 'status'"),
        ("fit loans.csv -t name", "differs in nearly every row"),
        ("fit loans.csv -t status --ignore n,name,income,branch", "no column is left"),
        ("fit loans.csv -t status --task regression", "line 2: 'bad' is not a number"),
        ("fit loans.csv -t status -a model", "Use --algorithm cart"),
        ("fit loans.csv -t status -a tree", "one of cart, id3"),
        ("fit loans.csv -t status -a c45 --max-leaves 3", "C4.5 has no --max-leaves"),
        ("fit loans.csv -t status --max-depth 0", "--max-depth must be"),
        ("fit loans.csv -t status --cost bad=5", "ACTUAL:PREDICTED=COST"),
        ("fit loans.csv -t status --cost bad:god=5", "did you mean 'good'"),
        ("fit loans.csv -t status --decimal x", "--decimal must be"),
        ("fit loans.csv -t status --picture tree.jpg", "must end in .svg"),
        ("fit loans.csv -t status -o nowhere/m.json", "no folder nowhere"),
        ("fit loans.csv -t status -o ./loans.csv", "is an input"),
        ("predict model.json loans.csv -o loans.csv", "is an input"),
        ("fit loans.csv -t status --test loans.csv", "not held out"),
        ("fit *.csv -t status", "--cluster local"),
        ("predict model.json iris", "has no column 'income'"),
        ("predict loans.csv model.json", "cannot load loans.csv"),
        ("show absent.json", "absent.json: No such file"),
        ("explain model.json loans.csv", "--row 1 to 300"),
        ("explain model.json incme=3", "did you mean 'income'"),
        ("export model.json -o model.json", "is an input"),
    ],
)
def test_a_mistake_gets_one_line(run, model, line, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(line, code=1)
    assert message in result.err
    assert (result.out, result.err.count("\n")) == ("", 1)
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_mistyped_option_gets_one_line(run):
    error = run("fit iris --algoritm id3", code=2).err
    assert "--algorithm" in error
    assert error.count("\n") == 1


def test_a_failed_predict_leaves_the_old_output(run, model):
    Path("out.csv").write_text("kept")
    Path("new.csv").write_text("branch,income\nB3,1\nB3,lots\n")
    assert "line 3: 'lots'" in run("predict model.json new.csv -o out.csv", code=1).err
    assert Path("out.csv").read_text() == "kept"


def test_a_files_control_characters_do_not_reach_the_terminal(run):
    Path("t.csv").write_text("x\x1b[2J,y\n\x1b[31ma,p\x1b[1m\nb,q\n\x1b[31ma,p\x1b[1m\n")
    assert "\x1b" not in run("fit t.csv -t y -o m.json").out + run("rules m.json").out


def test_help_imports_nothing_slow():
    code = "import atexit, sys, sapwood.cli; atexit.register(lambda: print(*sys.modules)); sapwood.cli.main()"
    printed = subprocess.run([sys.executable, "-c", code, "fit", "--help"], capture_output=True, check=True).stdout
    assert b"--target" in printed
    assert not {b"numpy", b"pandas", b"pyarrow", b"sklearn"} & set(printed.split())


def test_pipes_under_an_ascii_locale(model):
    environment = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    table = ("branch,income,备注\n" + "007,50,好\n" * 100_000).encode()
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "predict", "model.json", "-"], env=environment, **pipes) as process:
        process.stdin.write(table)
        process.stdin.close()
        assert process.stdout.readline().decode().startswith("branch,income,备注,prediction")
        process.stdout.close()  # as `head` does
        assert process.stderr.read() == b""


def test_progress_shows_at_a_terminal_only(run, loans, monkeypatch):
    quiet = run("fit loans.csv -t status")
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    shown = run("fit loans.csv -t status")
    assert (quiet.err, shown.out) == ("", quiet.out)
    assert "Reading loans.csv" in shown.err

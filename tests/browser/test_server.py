"""The server without a browser: whom it answers, what it refuses, and how it stops."""

import json
import runpy
import signal
from contextlib import closing

import pytest

import sapwood
from sapwood.editor.browser.server import listen
from tests.browser import tables
from tests.browser.serving import Server

INCOME, HOME, OPENED = 0, 1, 3


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """With one split made, at version 2."""
    folder = tmp_path_factory.mktemp("served")
    tables.loans().to_csv(folder / "loans.csv", index=False)
    with closing(Server.editing(folder, "loans.csv")) as server:
        assert server.ask("start", {"target": "status", "held_out": 0.25})[0] == 204
        server.step("split")
        server.model = server.ask("download/model")
        yield server


def at(node=0, **more):
    return {"version": 2, "node": node, **more}


def test_it_listens_on_this_machine_only():
    with listen(None) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"
        with pytest.raises(OSError, match="cannot listen on port"):
            listen(listener.getsockname()[1])


def test_its_own_page_is_answered_and_may_load_nothing_else(server):
    local = f"localhost:{server.address.port}"
    assert server.ask("", headers={"Host": local, "Origin": f"http://{local}"})[0] == 200
    assert "default-src 'none'; script-src 'self'" in server.headers["Content-Security-Policy"]
    assert len(server.address.path.strip("/")) >= 32


@pytest.mark.parametrize(
    ("prefix", "headers"),
    [
        ("/", {}),
        ("/" + "x" * 32 + "/", {}),
        ("", {"Host": "example.invalid"}),
        ("", {"Host": "example.invalid", "Origin": "http://example.invalid"}),
        ("", {"Origin": "http://example.invalid"}),
        ("", {"Origin": "http://127.0.0.1"}),
        ("", {"Origin": "null"}),
    ],
)
def test_no_one_else_is_answered(server, prefix, headers):
    for path, body in (("", None), ("download/model", None), ("step", at(action="collapse")), ("finish", {})):
        status, text = server.ask(prefix + path, body, headers)
        assert status == 403 and server.address.path.strip("/") not in text
    assert server.ask("download/model") == server.model


@pytest.mark.parametrize(
    ("path", "body", "status", "words"),
    [
        ("step", b"{", 400, "truncated"),
        ("step", at(action="burn"), 400, "burn"),
        ("step", at(99, action="split"), 400, "no node 99"),
        ("step", at(-1, action="split"), 400, "node"),
        ("step", at(99, action="collapse"), 400, "no node 99"),
        ("step", at(action="redo"), 400, "no step to redo"),
        ("step", at(action="undo") | {"version": 1}, 409, "another window"),
        ("step", None, 405, "Not Allowed"),
        ("step?lang=fr", at(action="undo"), 400, "fr"),
        ("split", at(feature=99, cuts=["1"]), 400, "no feature 99"),
        ("split", at(feature=INCOME, cuts=["abc"]), 400, "'income' cannot be cut at 'abc'"),
        ("split", at(feature=INCOME, cuts=["nan"]), 400, "cannot be cut at 'nan'"),
        ("split", at(feature=INCOME, cuts=["30", "30.0"]), 400, "the same"),
        ("split", at(feature=INCOME, cuts=["30"], missing=7), 400, "missing must be"),
        ("split", at(feature=OPENED, cuts=["2024-02-30"]), 400, "cannot be cut"),
        ("split", at(feature=OPENED, cuts=["2030-01-01"]), 400, "one branch"),
        ("split", at(feature=HOME, branches={0: 0, 1: 1}), 400, "'rent'"),
        ("split", at(feature=HOME, branches={0: 0, 1: 1, 9: 1}), 400, "no level 9"),
        ("preview", at(feature=HOME, branches={0: 0, 1: 1, 2: 1}, cuts=["1"]), 400, "cannot be cut"),
        ("start", {"target": "nothing"}, 400, "nothing"),
        ("start", {"target": "opened"}, 400, "holds dates"),
        ("start", {"target": "status", "algorithm": "forest"}, 400, "forest"),
        ("start", {"target": "status", "min_leaf": "many"}, 400, "many"),
        ("start", {"target": "status", "held_out": 0.4}, 400, "one in so many"),
        ("start", {"target": "status", "start": "model"}, 400, "Choose the file"),
        ("model?name=notes.txt", b"hello", 400, "cannot load notes.txt"),
        ("view?node=x", None, 400, "int"),
    ],
)
def test_a_bad_request_is_explained_and_changes_nothing(server, path, body, status, words):
    answer = server.ask(path, body)
    assert answer[0] == status and words in answer[1]
    assert server.ask("download/model") == server.model
    assert server.ask("columns")[0] == server.ask("panel", at())[0] == 200


def test_no_request_names_a_path(server):
    before = sorted(server.folder.iterdir())
    for path in ("loans.csv", "assets/app.py", "assets/../loans.csv", "assets/..%2Fapp.py", "download/loans.csv"):
        assert server.ask(path)[0] in (400, 404)
    assert server.ask("start", {"target": "status", "test": "loans.csv"})[0] == 400
    assert server.ask("download/model?path=copy.json") == server.model
    assert server.ask("model?name=copy.json", server.model[1].encode())[0] == 200
    assert sorted(server.folder.iterdir()) == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP], ids=lambda stop: stop.name)
def test_stopping_saves_the_edits_beside_older_ones(edit, tmp_path, stop):
    if stop == signal.SIGHUP and signal.getsignal(stop) == signal.SIG_IGN:
        pytest.skip("under nohup, a hang-up stops nothing")
    (tmp_path / "iris-edited.json").write_text("older")
    server = edit("iris")
    server.ask("start", {"target": "species"})
    server.step("split")
    model = json.loads(server.ask("download/model")[1])
    server.process.send_signal(stop)
    assert server.wait()[0] == (0 if stop == signal.SIGINT else -stop)
    assert "iris-edited-2.json" in server.said()
    assert json.loads((tmp_path / "iris-edited-2.json").read_bytes()) == model
    assert runpy.run_path(str(tmp_path / "iris-edited-2.py"))["model"].get_n_leaves() == 2
    assert (tmp_path / "iris-edited.json").read_text() == "older"


def test_a_saved_edit_goes_on_with_the_same_rows(server, edit, tmp_path):
    (tmp_path / "model.json").write_text(server.model[1], "utf-8")
    resumed = edit(server.folder / "loans.csv", "--model", "model.json")
    assert "The tree was not fitted on these rows." in resumed.ask("")[1]
    before, after = (json.loads(own.ask("view")[1])["parts"] for own in (server, resumed))
    assert (after["picture"], after["validation"]) == (before["picture"], before["validation"])


def test_without_edits_nothing_is_written(edit, tmp_path):
    server = edit("iris")
    server.ask("start", {"target": "species"})
    server.step("split")
    server.step("undo")
    assert server.ask("finish", {}) == (200, "There were no edits to save.")
    assert server.wait()[0] == 0
    assert not list(tmp_path.glob("iris*"))


def test_the_rows_of_a_group_and_the_copies_of_a_row_are_held_out_together(tmp_path):
    table = tables.houses().assign(street=lambda houses: houses.area // 10)
    table.to_csv(tmp_path / "grouped.csv", index=False)
    editor = sapwood.edit_file(tmp_path / "grouped.csv", target="price", groups="street")
    training, held_out = ({*(rows.X[:, -1] // 10)} for rows in (editor.examples, editor.held_out))
    assert held_out and not training & held_out

    table.loc[table.index.repeat(2)].to_csv(tmp_path / "doubled.csv", index=False)
    editor = sapwood.edit_file(tmp_path / "doubled.csv", target="price")
    training, held_out = ({*map(tuple, rows.X)} for rows in (editor.examples, editor.held_out))
    assert len(held_out) == 50 and not training & held_out


@pytest.mark.parametrize(
    ("options", "words"),
    [({"test": "loans.csv"}, "not held out"), ({"held_out": 0.7}, "one in so many"), ({"colour": 1}, "no option")],
)
def test_bad_options(tmp_path, monkeypatch, options, words):
    monkeypatch.chdir(tmp_path)
    tables.loans().drop(columns="loan_id").to_csv("loans.csv", index=False)
    with pytest.raises((ValueError, TypeError), match=words):
        sapwood.edit_file("loans.csv", target="status", **options)

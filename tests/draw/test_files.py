import json
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.font_manager import fontManager

from sapwood import CARTClassifier, CARTRegressor
from sapwood.draw import fonts
from tests import reference
from tests.explain import trees

AWKWARD = [trees.NAME, *trees.LABELS, "<i>y</i>", *"\n".join(trees.LEVELS).split("\n")]

needs_chinese = pytest.mark.skipif(
    not set(fonts.CHINESE) & set(fonts._with_new_fonts()), reason="no Chinese font is installed"
)


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def iris():
    return CARTClassifier().fit(*reference.table("iris"))


def svg_texts(path):
    return [element.text for element in ElementTree.parse(path).findall(".//{*}text")]


def all_shown(names, texts):
    return [name for name in names if not any(name in (text or "") for text in texts)] == []


@pytest.mark.parametrize(("name", "start"), [("t.svg", b"<svg"), ("t.PNG", b"\x89PNG"), ("t.pdf", b"%PDF")])
def test_the_suffix_chooses_the_format(iris, tmp_path, name, start):
    iris.draw(tmp_path / name, *reference.table("iris"))
    CARTRegressor().fit([[1], [1]], [2, 2]).draw(tmp_path / f"leaf-{name}", [[1]], [2])
    assert [path.read_bytes()[:4] for path in tmp_path.iterdir()] == [start] * 2
    assert not plt.get_fignums()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("t.jpg", {}, "must end in .svg"),
        ("t.svg", {"direction": "up"}, "direction must be"),
        ("t.svg", {"max_leaves": 0}, "max_leaves must be"),
        ("t.svg", {"X": [[1] * 4]}, "y is not given"),
        ("t.png", {"row": [1]}, "expecting 4 features"),
    ],
)
def test_a_bad_call_leaves_the_old_file(iris, tmp_path, name, options, message):
    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match=message):
        iris.draw(tmp_path / name, **options)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_svg_shows_names_literally(tmp_path):
    model, X, y = trees.awkward()
    model.draw(tmp_path / "t.svg", X, y, row=X.iloc[0])
    assert all_shown(AWKWARD, svg_texts(tmp_path / "t.svg"))
    CARTClassifier().fit(pd.DataFrame({"a\x00\x1b": [0, 1]}), [0, 1]).draw(tmp_path / "t.svg")
    assert "a\\x00\\x1b?" in svg_texts(tmp_path / "t.svg")


def test_svg_needs_no_matplotlib(tmp_path):
    fitted = "sapwood.CARTClassifier().fit([[0], [1]], [0, 1])"
    code = f"import sapwood, sys; {fitted}.draw('t.svg'); print(*sys.modules)"
    run = subprocess.run([sys.executable, "-c", code], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert "matplotlib" not in run.stdout.split()


def test_thousands_deep_unfolded(tmp_path):
    model = trees.chain(2000)[0]
    model.draw(tmp_path / "t.svg", max_leaves=5000)
    assert svg_texts(tmp_path / "t.svg").count("x?") == model.to_dot().count("x?") == 2000


def test_text_fits_its_box_in_a_browser(page, tmp_path):
    X, y = trees.watermelon()
    CARTClassifier().fit(X.add_suffix(" Ширина WMW 🙂"), y).draw(tmp_path / "t.svg", impurity=True, lang="zh")
    page.goto((tmp_path / "t.svg").as_uri())
    margins = page.evaluate("""[...document.querySelectorAll(".node text, .answer text")].map((text) => {
        const [own, box] = [text.getBBox(), text.parentNode.querySelector("rect").getBBox()];
        return Math.min(own.x - box.x, box.x + box.width - own.x - own.width);
    })""")
    assert min(margins) > 2


@pytest.mark.filterwarnings("ignore::sapwood.draw.fonts.MissingGlyphWarning")
def test_matplotlib_shows_names_literally():
    ax = trees.awkward()[0].plot()
    ax.figure.canvas.draw()
    assert all_shown(AWKWARD[1:], [text.get_text() for text in ax.texts])
    assert not any(text.get_parse_math() for text in ax.texts)


@pytest.mark.parametrize("inches", [4, 12])
def test_text_keeps_its_share_of_axes_of_any_size(iris, inches):
    natural, ax = iris.plot(), iris.plot(plt.subplots(figsize=(inches, inches))[1])
    widths = []
    for axes in (natural, ax):
        axes.figure.canvas.draw()
        widths.append(axes.texts[0].get_window_extent().width / axes.get_window_extent().width)
    assert widths[1] == pytest.approx(widths[0], rel=0.12)


@needs_chinese
@pytest.mark.filterwarnings("error")
def test_chinese_gets_real_glyphs(tmp_path):
    model = CARTClassifier().fit(*trees.watermelon())
    model.draw(tmp_path / "t.pdf", lang="zh")
    text = model.plot(lang="zh").texts[0]
    assert set(text.get_fontfamily()) & set(fonts.CHINESE)
    assert b"LastResort" not in (tmp_path / "t.pdf").read_bytes()


def test_without_a_font_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setattr(fontManager, "get_font_names", lambda: ["DejaVu Sans"])
    monkeypatch.setattr(fonts, "_with_new_fonts", lambda: ["DejaVu Sans"])
    with pytest.warns(fonts.MissingGlyphWarning, match="纹.*fonts-noto-cjk") as caught:
        CARTClassifier().fit(pd.DataFrame({"纹理": ["a", "b"]}), [0, 1]).draw(tmp_path / "t.png")
    assert len(caught) == 1
    assert caught[0].filename == __file__


@pytest.mark.skipif(not shutil.which("dot"), reason="Graphviz is not installed")
def test_graphviz_shows_names_literally():
    model = trees.awkward()[0]
    dot = model.to_dot(impurity=True).encode()
    graph = json.loads(subprocess.run(["dot", "-Tjson"], input=dot, capture_output=True, check=True).stdout)
    parts = [graph, *graph["objects"], *graph["edges"]]
    assert all_shown(AWKWARD, [step.get("text") for part in parts for step in part["_ldraw_"]])
    assert len(graph["objects"]) == model.tree_.n_nodes


def test_a_notebook_shows_the_tree_once_there_is_one(iris):
    assert "setosa" in iris._repr_html_()
    assert "setosa" in iris._repr_mimebundle_()["text/html"]
    assert "sk-estimator" in CARTClassifier()._repr_html_()


def test_the_pruning_chart_marks_the_choice(iris):
    ax, table = iris.plot_pruning(), iris.pruning_table_
    np.testing.assert_array_equal(ax.lines[0].get_xydata(), table[["leaves", "loss"]])
    np.testing.assert_array_equal(ax.lines[-1].get_xydata(), table.loc[table.chosen, ["leaves", "loss"]])
    assert ax.containers[0].has_yerr


def test_no_pruning_chart_without_held_out_rows():
    with pytest.raises(ValueError, match="no rows were held out"):
        CARTClassifier(prune=False).fit(*reference.table("iris")).plot_pruning()
    with pytest.raises(ValueError, match="not pruned by cost complexity"):
        trees.chain(2)[0].plot_pruning()

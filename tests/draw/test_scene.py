from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from sapwood import CARTClassifier, CARTRegressor
from sapwood.data.examples import examples_for
from sapwood.draw.charts import usual_range
from sapwood.draw.colours import INK, RULE
from sapwood.draw.layout import tidy
from sapwood.draw.picture import Options, compose
from sapwood.draw.scene import Box, Line, Text
from sapwood.draw.typography import TextStyle, estimate
from tests.explain import trees


def scene_of(model, **options):
    return compose(model.tree_, Options(**options))


def texts(scene, role=None):
    groups = [group for group in scene.groups if role in (None, group.role)]
    return [shape.text for group in groups for shape in group.shapes if isinstance(shape, Text)]


def extent(group, shape):
    top, height = (shape.y - shape.size, shape.size) if isinstance(shape, Text) else (shape.y, shape.height)
    return np.array([shape.x, top, shape.x + shape.width, top + height]) + [group.x, group.y] * 2


def inside(inner, outer):
    return (inner[:2] >= outer[:2] - 1e-6).all() and (inner[2:] <= outer[2:] + 1e-6).all()


@pytest.mark.parametrize("seed", range(30))
def test_the_layout_is_tidy_and_tight(seed):
    rng = np.random.default_rng(seed)
    children, depth = [[]], [0]
    for box in range(60):
        for _ in range(rng.choice([0, 0, 1, 2, 2, 5]) if 0 < box < len(children) else 3 * (box == 0)):
            children[box].append(len(children))
            children.append([])
            depth.append(depth[box] + 1)
    sizes = rng.uniform(1, 30, len(children))
    centres = np.array(tidy(children, sizes.tolist(), 2))
    gaps = ((centres - sizes / 2)[1:] - (centres + sizes / 2)[:-1])[np.diff(depth) == 0]
    assert gaps.min() == pytest.approx(2)
    assert (centres - sizes / 2).min() == pytest.approx(0)
    for box, own in enumerate(children):
        assert not own or centres[box] == pytest.approx(centres[[own[0], own[-1]]].mean())


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("direction", ["down", "right"])
def test_nothing_overlaps_and_text_stays_in_its_box(seed, direction):
    model, X, y = trees.random_case(seed, trees.ALL_ROUTES, classify=seed % 2 == 0)
    if seed % 6 == 0:
        model = trees.with_event(model, 1)
    examples = examples_for(model.tree_.schema, X, y) if seed % 4 < 2 else None
    scene = scene_of(
        model,
        direction=direction,
        examples=examples,
        row=X.iloc[0],
        impurity=True,
        max_leaves=12,
        shape="slide" if seed % 3 == 1 else None,
    )
    frames = []
    for group in (group for group in scene.groups if group.role != "edge"):
        written = [extent(group, shape) for shape in group.shapes if isinstance(shape, Text)]
        if group.role == "caption":
            frames += written
            continue
        frames.append(extent(group, next(s for s in group.shapes if isinstance(s, Box) and s.y == 0)))
        assert all(inside(text, frames[-1]) for text in written if text[1] > frames[-1][1])
        frames[-1][1] = min(frames[-1][1], *(text[1] for text in written))  # a node's number sits on its top edge
    assert all(inside(frame, np.array([0, 0, scene.width, scene.height])) for frame in frames)
    for one, other in combinations(frames, 2):
        assert (one[2:] <= other[:2]).any() or (other[2:] <= one[:2]).any()


def test_a_node_shows_true_counts_and_an_edge_its_rows_and_missing_values():
    X, y = pd.DataFrame({"x": [1] * 5 + [np.nan] + [2] * 2}), list("aaaabbbb")
    scene = scene_of(CARTClassifier(class_weight={"b": 2}).fit(X, y), impurity=True)
    assert texts(scene, "answer") == ["≤ 1.5", "> 1.5 or missing"]
    assert texts(scene, "node")[:5] == ["x?", "8 rows", "Gini 0.444", "4", "4"]
    edges = [group.shapes for group in scene.groups if group.role == "edge"]
    first, second = (sum(stripe.points[-1][0] - stripe.points[0][0] for stripe in edge) for edge in edges)
    assert first / second == pytest.approx(5 / 3)


def test_a_huge_tree_is_folded_and_says_so():
    scene = scene_of(trees.chain(3000)[0], max_leaves=10)
    assert "2,992 leaves folded" in texts(scene)
    assert "The tree is folded: it has 3,001 leaves, and shows 9." in texts(scene)
    assert "folded" not in "".join(texts(scene_of(trees.chain(9)[0], max_leaves=10)))


def test_a_highlighted_path_is_never_folded():
    model = trees.chain(50)[0]
    scene = scene_of(model, max_leaves=4, row={"x": 40})
    outlined = [
        g.node for g in scene.groups if g.role == "node" and any(getattr(s, "stroke", 0) == INK for s in g.shapes)
    ]
    assert outlined == model.decision_path(pd.DataFrame({"x": [40]})).indices.tolist()
    assert "this row: 40" in texts(scene)


def test_many_classes_and_many_levels_are_cut_short():
    X = pd.DataFrame({"town": [f"town {k}" for k in range(60)] * 2})
    shown = texts(scene_of(CARTClassifier(prune=False, max_depth=1).fit(X, np.arange(120) % 30 // 2)))
    assert "4 rarer classes" in shown
    assert "all but" in "".join(shown)


def test_an_outlier_does_not_squeeze_the_chart():
    assert usual_range(np.array([*range(20), 1e9, np.inf])) == (0, 19)
    assert usual_range(np.array([0.0] * 500 + [1, 2, 3, 4, 1e9])) == (0, 4)
    X, y = np.append(np.arange(40.0), 1e9)[:, None], np.arange(41) >= 20
    model = CARTClassifier().fit(X, y)
    scene = scene_of(model, examples=examples_for(model.tree_.schema, X, y))
    root = next(group for group in scene.groups if group.role == "node")
    (cut,) = (shape for shape in root.shapes if isinstance(shape, Line) and shape.dashed)
    axis = next(shape for shape in root.shapes if isinstance(shape, Line) and shape.stroke == RULE)
    assert abs(cut.points[0][0] - np.mean(axis.points, axis=0)[0]) < 5
    assert "≥ 39" in texts(scene)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("x", [[-1.7e308, 1.7e308], [-np.inf, 1], [1, np.inf], [5, np.nan], [1e-300, 2e-300]])
def test_charts_of_extreme_columns(x):
    X, y = np.array(x * 2)[:, None], [0, 1] * 2
    model = CARTClassifier().fit(X, y)
    scene = scene_of(model, examples=examples_for(model.tree_.schema, X, y), row=X[1])
    assert "nan" not in str([shape for group in scene.groups for shape in group.shapes if not isinstance(shape, Text)])


def test_wrapping():
    pen = TextStyle(estimate, 10)
    assert pen.width("纹理") == 20
    assert pen.wrap("new car, used car", 65, is_list=True) == ["new car,", "used car"]
    assert pen.wrap("一二三四五", 30) == ["一二三", "四五"]
    assert pen.wrap("x" * 10_000, 50, 2)[-1].endswith("…")


def fills(scene):
    """The colour of each leaf's heading."""
    leaves = [g for g in scene.groups if g.role == "node" and not g.shapes[0].stroke]
    return {leaf.node: leaf.shapes[1].fill for leaf in leaves}


@pytest.fixture(scope="module")
def credit():
    return CARTClassifier(prune=False, max_depth=2, min_samples_leaf=100).fit(*trees.loans())


def test_leaves_are_darker_the_higher_their_rate(credit):
    scene, rules = scene_of(credit), credit.rules().sort_values("rate")
    lightness = [sum(bytes.fromhex(fills(scene)[leaf][1:])) for leaf in rules.leaf]
    assert (np.diff(lightness) < 0).all()
    assert f"lift {rules.lift.max():.2f}" in texts(scene)
    assert "Every leaf answers good; what differs is the rate." in texts(scene)


def test_every_node_shows_its_number(credit):
    for numbers in (None, 10 * np.arange(credit.tree_.n_nodes)):
        nodes = [group for group in scene_of(credit, numbers=numbers).groups if group.role == "node"]
        assert [group.shapes[-1].text for group in nodes] == [str(group.node) for group in nodes]
    assert nodes[-1].node == 10 * (credit.tree_.n_nodes - 1)


def test_the_users_title_names_and_colours(credit):
    scene = scene_of(credit, title="Who defaults?", class_names={"bad": "in default"}, colors=["white", "#ff0000"])
    assert scene.title == texts(scene, "caption")[0] == "Who defaults?"
    assert "bad" not in " ".join(texts(scene))
    assert {"#ffffff", "#ff0000"} <= set(fills(scene).values())
    three = CARTClassifier(prune=False).fit([[0], [1], [2]], [0, 1, 2])
    assert "#008080" in fills(scene_of(three, colors={2: "teal"})).values()
    assert {"x", "y", "z"} <= set(texts(scene_of(three, class_names=["x", "y", "z"])))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"colors": {"bad": '"/><script>'}}, "not a colour"),
        ({"colors": {"Bad": "red"}}, "not among the classes"),
        ({"class_names": ["one"]}, "an item for each"),
        ({"shape": "wide"}, "shape must be"),
        ({"shape": (1, 0)}, "shape must be"),
    ],
)
def test_bad_options(credit, options, message):
    with pytest.raises(ValueError, match=message):
        scene_of(credit, **options)


@pytest.mark.parametrize(("shape", "aspect"), [("slide", 16 / 9), ("4:3", 4 / 3), ("A4", 210 / 297), ((1, 1), 1)])
def test_a_page_has_its_shape_and_print_that_can_be_read(credit, shape, aspect):
    for model in (credit, CARTClassifier(prune=False).fit(*trees.loans()), CARTClassifier().fit([[1]], [1])):
        scene = scene_of(model, shape=shape)
        assert scene.width / scene.height == pytest.approx(aspect)
        assert max(scene.width, scene.height) <= 1400


def test_nodes_can_be_revealed():
    shown = [group.node for group in scene_of(trees.chain(50)[0], max_leaves=4, reveal=[61]).groups]
    assert 61 in shown


def test_a_target_axis_says_where_outliers_are_gathered():
    X, y = np.arange(41.0)[:, None], np.append(np.arange(40.0), 1e6)
    model = CARTRegressor(prune=False, max_depth=1, min_samples_leaf=10).fit(X, y)
    scene = scene_of(model, examples=examples_for(model.tree_.schema, X, y))
    assert "≥ 39" in [s.text for s in next(g for g in scene.groups if g.role == "node").shapes if isinstance(s, Text)]

"""Parsers limit depth and length. Trees far beyond those limits must still run."""

from functools import cache

import numpy as np
import pytest

import sapwood
from tests.shipping import shapes
from tests.shipping.runners import assert_same, check_onnx, check_python, check_sql

SHAPES = {
    "deep": (shapes.chain, 1500),
    "deep-blend": (shapes.chain, 1100, True),
    "bushy": (shapes.balanced, 11),
    "bushy-blend": (shapes.balanced, 9, True),
    "wide": (shapes.fan, 3000),
    "wide-blend": (shapes.fan, 1200, True),
    "long-equation": (shapes.long_equation, 1200),
    "many-classes": (shapes.many_classes, 150),
}
every_shape = pytest.mark.parametrize("name", SHAPES)


@cache
def shape(name):
    make, *arguments = SHAPES[name]
    return make(*arguments)


@every_shape
def test_sql(name, database):
    check_sql(database, *shape(name), leaf=name not in ("deep-blend", "bushy-blend"))


@every_shape
def test_python(name):
    check_python(*shape(name))


@every_shape
def test_onnx(name):
    check_onnx(*shape(name))


@every_shape
def test_saving(name, tmp_path):
    model, rows = shape(name)
    model.save(tmp_path / "model.json")
    loaded = sapwood.load(tmp_path / "model.json")
    assert_same(model, rows, loaded.predict(rows), leaf=loaded.apply(rows))


@pytest.mark.parametrize("blend", [False, True])
@pytest.mark.parametrize("make", [shapes.chain, shapes.fan])
def test_size_is_linear_in_the_tree(make, blend):
    def sizes(model):
        texts = model.to_sql("t"), model.to_sql("t", "sqlserver"), model.to_python()
        return np.array([*map(len, texts), model.to_onnx().ByteSize()])

    assert (sizes(make(2000, blend).model) < 5 * sizes(make(500, blend).model)).all()

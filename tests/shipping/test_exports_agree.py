"""Every export of every kind of tree gives the model's own answers."""

import pytest

from tests.shipping.cases import CASES, case
from tests.shipping.runners import check_onnx, check_python, check_sql

pytestmark = pytest.mark.parametrize("name", CASES)


def test_sql(name, database):
    check_sql(database, *case(name))


def test_python(name):
    check_python(*case(name))


def test_onnx(name):
    check_onnx(*case(name))

import ast
import re
from pathlib import Path
from string import Formatter

import pytest

import sapwood
from sapwood.explain import chinese
from sapwood.explain.chinese import CHINESE
from sapwood.explain.language import speaker
from sapwood.files.dates import ORDERS
from tests.explain import trees


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        ("{} is missing", ["色泽"], "色泽缺失"),
        ("{} is missing", ["age"], "age 缺失"),
        ("{} is {}", ["密度", 0.5], "密度为 0.5"),
        ("{} is {}", ["产 地", "A类"], "产 地为 A类"),
        ("{} in {{{}}}", ["色泽", "青绿、乌黑"], "色泽属于 {青绿、乌黑}"),
        ("{} ({})", ["age", "3 个样本"], "age（3 个样本）"),
        ("{} {}", ["均值", 3], "均值 3"),
        ("{} is missing", ["{0}"], "{0} 缺失"),
    ],
)
def test_spaces_stand_only_beside_figures_and_latin_names(template, values, text):
    assert speaker("zh")(template, *values) == text


@pytest.mark.parametrize(
    "model",
    [sapwood.CARTClassifier(), sapwood.ID3Classifier(), sapwood.C45Classifier(), sapwood.CHAIDClassifier()],
    ids=repr,
)
@pytest.mark.parametrize("copies", [1, 3])
def test_no_english_word_or_punctuation_is_left(model, copies):
    X, y = (part.iloc[list(range(17)) * copies] for part in trees.watermelon())
    model.fit(X, y == "是" if copies > 1 else y)
    row = X.iloc[0].to_dict() | {"纹理": None}
    texts = [model.to_text(lang="zh"), model.explain(row, lang="zh"), *model.rules(lang="zh").rule]
    sheet = model.worksheet(X, y == "是" if copies > 1 else y, lang="zh")
    text = "\n".join([*texts, *sheet.note, *sheet.split])
    assert not re.findall("[A-Za-z,;:()]|[\u4e00-\u9fff] [\u4e00-\u9fff]", text.replace("校正后 p", "校正后0"))


def test_no_fixed_word_has_two_translations():
    for area in vars(chinese).values():
        assert getattr(area, "WORDS", {}).items() - CHINESE.items() == set()


def test_every_fixed_word_is_translated_and_every_translation_used():
    said, constants = set(), {"True", "False", *(order.replace("-", " ") for order in ORDERS)}
    for path in Path(sapwood.__file__).parent.rglob("*.py"):
        for node in ast.walk(ast.parse("" if path.parent.name == "chinese" else path.read_text("utf-8"))):
            if isinstance(node, ast.Constant):
                constants.add(node.value)
            elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(("say", "say.joined")):
                said.update(first.value for first in node.args[:1] if isinstance(first, ast.Constant))
    for path in Path(sapwood.__file__).parent.rglob("*.html"):
        in_template = {text for _, text in re.findall(r"""say\((["'])(.+?)\1[,)]""", path.read_text("utf-8"))}
        said, constants = said | in_template, constants | in_template
    assert said - CHINESE.keys() == set()
    assert CHINESE.keys() - constants == set()
    for pair in CHINESE.items():
        assert len({sum(field is not None for _, field, _, _ in Formatter().parse(text)) for text in pair}) == 1

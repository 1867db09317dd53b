"""西瓜数据集 2.0：先算每个属性的信息增益、增益率和基尼指数，再生成 ID3 决策树。"""

from pathlib import Path

import sapwood

melons = sapwood.read_table(Path(__file__).with_name("watermelon.csv"))
X, y = melons.drop(columns=["编号", "好瓜"]), melons["好瓜"]  # 编号只是行号，不是属性
model = sapwood.ID3Classifier().fit(X, y)

print("根结点的计算表", model.worksheet(X, y, lang="zh").round(3).to_string(), sep="\n", end="\n\n")
print(model.to_text(lang="zh"), end="\n\n")
print("第一个瓜的判断过程", model.explain(X.iloc[0], lang="zh"), sep="\n")
model.draw("watermelon.svg", impurity=True, lang="zh")

"""ID3, C4.5 and CART on wine, on one split and then on many. Writes a DOT file and a picture of each tree."""

from pathlib import Path

from sklearn.datasets import load_wine
from sklearn.model_selection import train_test_split

import sapwood

wine = load_wine(as_frame=True)
X, y = wine.data, wine.target.map(dict(enumerate(wine.target_names))).rename("cultivar")
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.2, stratify=y, random_state=0)

models = {"ID3": sapwood.ID3Classifier(), "C4.5": sapwood.C45Classifier(), "CART": sapwood.CARTClassifier()}
for name, model in models.items():
    model.fit(X_train, y_train)
    print(f"{name:4}  train {model.score(X_train, y_train):6.1%}  test {model.score(X_test, y_test):6.1%}")
    stem = f"wine-{name.lower().replace('.', '')}"
    Path(f"{stem}.dot").write_text(model.to_dot(impurity=True), encoding="utf-8")
    model.draw(f"{stem}.svg", impurity=True)

print(f"\nOne test wine, which is {y_test.iloc[0]}, on its way down CART:")
print(models["CART"].explain(X_test.iloc[0]))

print("\nIs that ranking more than the luck of one split?")
print(sapwood.compare(X, y, models).to_text())

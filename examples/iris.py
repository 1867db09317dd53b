"""CART on iris: grow on 100 rows, prune on 30 and test on 20. Then two trees for a number."""

from sklearn.datasets import load_iris

import sapwood

iris = load_iris(as_frame=True)
flowers = iris.data.assign(species=iris.target_names[iris.target]).sample(frac=1, random_state=0)
grow, prune, test = flowers[:100], flowers[100:130], flowers[130:]


def split(table, target):
    return table.drop(columns=target), table[target]


settings = {"criterion": "gini", "min_impurity_decrease": 0.01, "min_samples_leaf": 4}
X_val, y_val = split(prune, "species")
grown = sapwood.CARTClassifier(**settings, prune=False).fit(*split(grow, "species"))
pruned = sapwood.CARTClassifier(**settings).fit(*split(grow, "species"), X_val=X_val, y_val=y_val)

for title, model in {"Before pruning": grown, "After pruning": pruned}.items():
    print(f"{title}: test accuracy {model.score(*split(test, 'species')):.0%}", model.to_text(), sep="\n", end="\n\n")
print("The pruning table", pruned.pruning_table_.round(4).to_string(index=False), sep="\n", end="\n\n")

width = "petal width (cm)"
X_val, y_val = split(prune, width)
regression = sapwood.CARTRegressor(min_samples_leaf=4).fit(*split(grow, width), X_val=X_val, y_val=y_val)
linear_leaves = sapwood.ModelTreeRegressor().fit(*split(grow, width))

for title, model in {"Regression tree": regression, "Model tree": linear_leaves}.items():
    print(f"{title}: test R² {model.score(*split(test, width)):.2f}", model.to_text(), sep="\n", end="\n\n")

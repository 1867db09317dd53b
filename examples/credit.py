"""Credit, where a bad loan costs five times a lost customer. Writes a report and SQL for a small tree."""

from pathlib import Path

from sklearn.model_selection import train_test_split

import sapwood

loans = sapwood.read_table(Path(__file__).with_name("credit.csv"))
X, y = loans.drop(columns="class"), loans["class"]
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.3, stratify=y, random_state=0)

costs = {("bad", "good"): 5, ("good", "bad"): 1}  # (actual, predicted)
model = sapwood.CARTClassifier(costs=costs, max_leaf_nodes=12).fit(X_train, y_train)
print(model.to_text(), end="\n\n")

policies = {
    "the tree": model.predict(X_test),
    "refuse all": ["bad"] * len(y_test),
    "accept all": ["good"] * len(y_test),
}
mean_cost = {
    policy: sum(costs.get(pair, 0) for pair in zip(y_test, answers, strict=True)) / len(y_test)
    for policy, answers in policies.items()
}
for policy, cost in mean_cost.items():
    print(f"Cost per held-out applicant, {policy}: {cost:.2f}")

model.report("credit.html", X_test, y_test, held_out=True)
Path("credit.sql").write_text(model.to_sql("applicants"), encoding="utf-8")

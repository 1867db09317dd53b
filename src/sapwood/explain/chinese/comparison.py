"""Chinese for a comparison of models."""

# ruff: noqa: E501

WORDS = {
    "test": "测试集",
    "train": "训练集",
    "depth": "深度",
    "time": "时间",
    "baseline": "基线",
    "roc_auc": "AUC",
    " ": "",
    "rmse": "均方根误差",
    "{} and {}": "{} 和 {}",
    "against the best": "与最佳者相比",
    "test, ± 1 standard deviation": "测试集，± 1 个标准差",
    "{} on {:,} folds; higher is better": "{}，共 {:,} 折；越高越好",
    "{} on {:,} folds; lower is better": "{}，共 {:,} 折；越低越好",
    "There is no clear winner: one split cannot tell skill from luck.": "没有明显的胜者：只划分一次，无法区分实力与运气。",
    "There is no clear winner: no model does better than the baseline.": "没有明显的胜者：没有模型优于基线。",
    "{} is clearly better than the baseline ({}).": "{} 显著优于基线（{}）。",
    "{} wins: it is clearly better than every other model ({}).": "{} 胜出：它显著优于其他所有模型（{}）。",
    "There is no clear winner: {} scores best, but is not clearly better than the baseline ({}).": "没有明显的胜者：{} 得分最好，但并不显著优于基线（{}）。",
    "There is no clear winner: {} scores best, but its lead over {} could be the luck of the folds.": "没有明显的胜者：{} 得分最好，但它对 {} 的领先可能只是数据划分的偶然结果。",
    "It is clearly better than {}.": "它显著优于 {}。",
    "Of the leaders, {} has the fewest leaves ({}).": "在领先的模型中，{} 的叶结点最少（{} 个）。",
    "spread reduction": "离散程度的减少量",
}

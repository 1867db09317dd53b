"""Chinese for what the editor points out."""

WORDS = {
    "The new leaves are at depth {}, beyond max_depth ({}).": "新叶结点的深度为 {}，超过了 max_depth（{}）。",
    "The tree has {:,} leaves, more than max_leaf_nodes ({:,}).": "树有 {:,} 个叶结点，多于 max_leaf_nodes（{:,}）。",
    "No row takes branch {}, so it answers as its parent does.": "没有样本进入分支 {}，它沿用父结点的预测。",
    "The node has fewer rows ({}) than min_samples_split ({}).": "该结点的样本数（{}）少于 min_samples_split（{}）。",
    "A branch has fewer rows ({}) than min_samples_leaf ({}).": "有一个分支的样本数（{}）少于 min_samples_leaf（{}）。",
    "A branch has less of the weight ({}) than min_weight_fraction_leaf ({}).": (
        "有一个分支的权重占比（{}）低于 min_weight_fraction_leaf（{}）。"
    ),
    "The split removes less impurity ({}) than min_impurity_decrease ({}).": (
        "该划分降低的不纯度（{}）小于 min_impurity_decrease（{}）。"
    ),
    "The cut {0} of {1} is not a multiple of {2}, as round_to asks.": (
        "{1} 的划分点 {0} 不是 round_to 要求的 {2} 的倍数。"
    ),
    "At this depth, first_splits asks for another split, on {}.": "在这一层，first_splits 要求的是按 {} 的另一种划分。",
    "Node {} is a leaf already.": "结点 {} 已经是叶结点。",
    "This removes a split that first_splits asks for.": "这一步去掉了 first_splits 要求的划分。",
    "The split at node {0} goes against the monotonic constraint on {1}, which no longer holds.": (
        "结点 {0} 的划分违反了 {1} 的单调性约束，该约束不再成立。"
    ),
    "To keep the tree monotonic, a new branch predicts another value than its rows have.": (
        "为保持单调性，有一个新分支的预测值不同于其样本的实际值。"
    ),
    "The size was chosen on shuffled folds: the editor does not use those that cv gives.": (
        "树的大小由随机划分的交叉验证选定：编辑器不使用 cv 给出的划分。"
    ),
    "no column has a split that parts the rows of node {} to any purpose": "没有任何属性能有效地划分结点 {} 的样本",
    "this split of {} would send all the node's rows down one branch": "{} 的这种划分会把全部样本归入同一个分支",
    "The learner would not make this split: {}.": "学习算法不会做这个划分：{}。",
    "Nothing was grown: no split here is within the limits and worth keeping.": (
        "没有生成子树：这里没有既满足限制又值得保留的划分。"
    ),
}

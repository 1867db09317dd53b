"""The record of how a tree's size was chosen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class PruningTable:
    """One entry for each subtree of the weakest-link sequence, from the largest to the smallest."""

    alpha: np.ndarray  # ascending from 0: the complexity price from which this subtree is the best
    leaves: np.ndarray
    risk: np.ndarray  # on the training rows, per unit of weight
    loss: np.ndarray  # on held-out rows, per unit of weight; NaN if none were held out
    loss_se: np.ndarray  # its standard error
    chosen: int | None  # None if the tree was kept as grown
    loss_name: str  # "Brier score", "error rate", "cost" or "squared error"
    method: str  # "cross-validation", "validation set", "ccp_alpha", "max_leaf_nodes" or "none"

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        columns = {name: getattr(self, name) for name in ("alpha", "leaves", "risk", "loss", "loss_se")}
        return pd.DataFrame({**columns, "chosen": np.arange(len(self.alpha)) == self.chosen})

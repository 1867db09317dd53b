"""The methods that save a fitted tree and export it."""

import os
from collections.abc import Callable
from numbers import Integral
from typing import Any

import sapwood
from sapwood._files import atomic_write
from sapwood.tree.tree import Tree

# Fitted attributes that a model file keeps. `metadata_` is the caller's own: any dict that JSON can hold.
SAVED_ATTRIBUTES = {"is_optimal_": bool, "metadata_": dict}


class Shipping:
    get_params: Callable[..., dict[str, Any]]

    @property
    def _tree(self) -> Tree:
        raise NotImplementedError

    def save(self, path: str | os.PathLike[str], full: bool = False) -> None:
        """Write the model as JSON that `sapwood.load` opens, in this release and every later one.

        Parameters
        ----------
        path : str or path
            Written whole or not at all.
        full : bool
            Also keep the tree as it was before pruning, so that ``pruned`` can give larger subtrees after
            loading. Its leaves can be single rows of the training data.
        """
        from sapwood.tree.saved.records import Model
        from sapwood.tree.saved.write import write_model

        tree, fitted = self._tree, vars(self)
        name = next(kind.__name__ for kind in type(self).__mro__ if kind.__name__ in sapwood.__all__)
        parameters = {key: fitted[key] for key in getattr(sapwood, name)._get_param_names()}
        if not isinstance(parameters.get("cv", 0), Integral):
            del parameters["cv"]  # its folds are row numbers of a table that the file does not hold
        attributes = {key: kind(fitted[key]) for key, kind in SAVED_ATTRIBUTES.items() if key in fitted}
        grown = fitted.get("_grown") if full and fitted.get("_grown") is not tree else None
        text = write_model(Model(name, parameters, tree, grown, fitted.get("_pruning"), attributes))
        with atomic_write(path) as stream:
            stream.write(text)

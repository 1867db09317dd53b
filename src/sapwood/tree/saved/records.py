"""The records of a model file, as docs/file-format.md describes them.

Every later release must open these files. A new version may add a field, with a default, but none may change its
meaning.
"""

import hashlib
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import msgspec
import numpy as np

from sapwood.tree.pruning_table import PruningTable
from sapwood.tree.schema import Kind
from sapwood.tree.tree import BLEND, FORCED, LEARNER, PERSON, STOP, Tree

FORMAT = "sapwood"
VERSION = 2

# The per-node fields whose codes are written as words.
WORDS: dict[str, dict[int, str]] = {
    "missing": {STOP: "stop", BLEND: "blend"},
    "chosen_by": {LEARNER: "learner", FORCED: "forced", PERSON: "person"},
}

# The fields that `Tree` and `TreeRecord` hold alike.
PLAIN_FIELDS = (
    *("criterion", "note", "shrinkage", "monotone", "round_to", "float32"),
    *("error_scale", "optimism", "rows_per_draw"),
)
QUANTILE_FIELDS = ("quantiles", "error_quantiles")  # a node has all levels, or its median and range, or none
RANGE_FIELDS = ("bounds", "capped", "fences")  # likewise, but either end may be infinite

Position = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]
Amount = Annotated[float, msgspec.Meta(ge=0)]
Extended = float | Literal["inf", "-inf"]  # JSON has no infinity
SavedLevel = str | bool | int | float | dict[Literal["float"], Literal["inf", "-inf"]]


@dataclass
class Model:
    """What a model file holds."""

    estimator: str
    parameters: dict[str, Any]
    tree: Tree
    grown: Tree | None = None
    pruning: PruningTable | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    sizes: dict[str, np.ndarray] | None = None  # a column for each field of `SizeRecord`
    version: int = VERSION  # of the file that it was read from


class Heading(msgspec.Struct):
    """The part that is the same in every version."""

    format: Any = None
    version: Any = None


class Record(msgspec.Struct, forbid_unknown_fields=True, omit_defaults=True, gc=False):
    pass


class FeatureRecord(Record):
    name: str
    kind: Kind
    levels: tuple[SavedLevel, ...] = ()
    whole: bool = False  # only format 1 has it, and only its checksum needs it
    time_zone: str | None = None
    missing_codes: tuple[SavedLevel, ...] = ()
    spellings: tuple[tuple[str, str], ...] = ()
    level_type: Literal["datetime", "time", "duration", "bytes"] | None = None
    flag: bool = False
    had_missing: bool = False
    level_rows: tuple[Position, ...] = ()
    declared: tuple[Position, ...] = ()


class TargetRecord(Record):
    name: str
    classes: list[Any] | None = None
    dtype: str | None = None
    event: Position | None = None
    exposure: str | None = None


class SplitRecord(Record):
    feature: str
    threshold: Extended | None = None
    cuts: Annotated[list[Extended], msgspec.Meta(min_length=2)] | None = None
    flipped: bool = False
    branches: list[list[SavedLevel]] | None = None


class TermRecord(Record):
    feature: str
    coefficient: float
    levels: tuple[SavedLevel, ...] = ()


class EquationRecord(Record):
    intercept: float
    terms: tuple[TermRecord, ...] = ()


class NodeRecord(Record, kw_only=True):
    id: Position
    children: list[Position] = []
    splits: list[SplitRecord] = []
    missing: Position | Literal["stop", "blend"] = "stop"
    missing_seen: bool = False
    value: list[float]
    equation: EquationRecord | None = None
    rows: Amount
    weight: Amount
    counts: list[float] | None = None
    impurity: float
    risk: float | None = None
    alpha: Extended | None = None
    mean: float | None = None
    effective_rows: Amount | None = None
    quantiles: list[float] | None = None
    error_quantiles: list[float] | None = None
    chosen_by: Literal["learner", "forced", "person"] | None = None
    statistic: Extended | None = None
    degrees_of_freedom: list[Amount] | None = None
    log_p: Extended | None = None


class TreeRecord(Record, kw_only=True):
    criterion: Literal["gini", "entropy", "squared_error", "poisson", "absolute_error"]
    note: str | None = None
    costs: list[list[Amount]] | None = None
    class_weight: list[Amount] | None = None
    fill: list[Extended | None] | None = None
    bounds: tuple[Extended, Extended] | None = None
    capped: tuple[Extended, Extended] | None = None
    shrinkage: Amount | None = None
    monotone: dict[str, Literal["up", "down"]] = {}
    round_to: dict[str, Amount] = {}
    float32: bool = False
    error_scale: tuple[tuple[float, Annotated[float, msgspec.Meta(gt=0)]], ...] = ()
    optimism: Amount | None = None
    fences: tuple[Extended, Extended] | None = None
    rows_per_draw: Annotated[float, msgspec.Meta(ge=1)] | None = None
    nodes: Annotated[list[NodeRecord], msgspec.Meta(min_length=1)]


class SubtreeRecord(Record):
    alpha: Amount
    leaves: Position
    risk: float
    loss: Extended | None = None
    loss_se: Extended | None = None


class PruningRecord(Record):
    method: str
    loss_name: str
    chosen: Position | None
    subtrees: Annotated[list[SubtreeRecord], msgspec.Meta(min_length=1)]


class SizeRecord(Record):
    leaves: Position
    loss: Amount
    loss_se: Amount
    chosen: bool = False


class Document(Record, kw_only=True):
    format: str
    version: int
    checksum: str | None = None
    estimator: str
    parameters: dict[str, Any]
    attributes: dict[str, Any] = {}
    target: TargetRecord
    weight: str | None = None
    named: bool
    features: Annotated[list[FeatureRecord], msgspec.Meta(min_length=1)]
    tree: TreeRecord
    pruning: PruningRecord | None = None
    grown: TreeRecord | None = None
    sizes: Annotated[list[SizeRecord], msgspec.Meta(min_length=1)] | None = None

    def digest(self) -> str:
        """A hash of what was learned. It is taken of the values, so spacing and line ends do not matter."""
        learned = self.target, self.named, self.features, self.tree, self.pruning, self.grown
        optional = [part for part in (self.sizes, self.weight) if part is not None]
        try:
            return hashlib.sha256(msgspec.msgpack.encode((*learned, *optional), order="sorted")).hexdigest()
        except OverflowError:
            raise ValueError("a level or a class is a whole number of more than 64 bits: make it text") from None

"""What the page may ask of the server. A request that fits none of these is refused before anything is done."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

Position = Annotated[int, Meta(ge=0, lt=2**31)]


class Message(Struct, kw_only=True, forbid_unknown_fields=True):
    pass


class AtNode(Message, kw_only=True):
    version: int  # of the tree that the page shows, since a step renumbers the nodes
    node: Position


class AtColumn(AtNode, kw_only=True):
    feature: Position


class Opening(AtColumn, kw_only=True):
    """What a column's form is to begin with. By default, the node's own split if it is on this column."""

    proposal: Literal["", "best", "each_level"] = ""


class Draft(Opening, kw_only=True):
    """A split, as the form has it."""

    cuts: list[str] = []  # as they were typed
    branches: dict[Position, Position] = {}  # of the levels that the form lists, by their codes
    has_unlisted: bool = False  # the node has more levels than that
    missing: Literal["own"] | Position | None = None


class Step(AtNode, kw_only=True):
    action: Literal["split", "grow", "collapse", "undo", "redo"]


class Choices(Message, kw_only=True):
    """The first screen's form. An empty text leaves the choice to sapwood."""

    target: str = ""
    task: Literal["", "classification", "regression"] = ""
    event: str = ""
    weights: str = ""
    groups: str = ""
    used: dict[str, bool] = {}  # the columns that a person has ticked or unticked
    kinds: dict[str, Literal["number", "category"]] = {}  # and those whose kind they have changed
    algorithm: str = "cart"
    min_leaf: str = ""
    held_out: Annotated[float, Meta(ge=0, le=0.5)] = 0.0
    start: Literal["root", "automatic", "model"] = "root"

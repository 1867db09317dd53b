"""What a user can say about a file, to overrule what would be worked out from it."""

from collections.abc import Sequence
from dataclasses import dataclass

CHOICES = {"decimal": (".", ","), "dates": ("day-first", "month-first", "year-first"), "case": ("merge", "keep")}


@dataclass(frozen=True)
class Options:
    """The keywords of `read_table`, which describes them."""

    encoding: str | None = None
    separator: str | None = None
    sheet: str | int | None = None
    header: int | None = None
    decimal: str | None = None
    dates: str | None = None
    case: str | None = None
    missing: Sequence[str] = ()
    categorical: Sequence[str] = ()
    numeric: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            if (value := getattr(self, name)) not in (None, *choices):
                raise ValueError(f"`{name}` must be {' or '.join(map(repr, choices))}, not {value!r}")
        for name in ("missing", "categorical", "numeric"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if isinstance(value, str) else tuple(map(str, value)))
        if self.separator in ("tab", r"\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and (len(self.separator.encode()) != 1 or self.separator in '"\r\n'):
            raise ValueError(f"`separator` must be one ASCII character or 'tab', not {self.separator!r}")
        if self.header is not None and self.header < 0:
            raise ValueError(f"`header` must be a line number, or 0 for none, not {self.header}")

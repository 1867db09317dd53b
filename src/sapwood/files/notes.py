"""What was assumed while reading a file, kept so that it can be told in any language."""

from collections.abc import Callable


class Note:
    """An English template, and the values for its ``{}``."""

    def __init__(self, template: str, *values: object) -> None:
        self.template, self.values = template, values

    def told(self, say: Callable[..., str] = str.format) -> str:
        return say(self.template, *self.values)

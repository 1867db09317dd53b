"""All that the server remembers: the tree that is being edited, and how to start another."""

import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sapwood._files import atomic_write
from sapwood.data.examples import Examples
from sapwood.editor.browser.messages import Choices
from sapwood.evaluation.validation import Validation
from sapwood.explain.language import Say
from sapwood.tree.tree import Tree

if TYPE_CHECKING:
    from sapwood.editor.editor import Editor


@dataclass
class Document:
    """An editor, with what its page and its downloads need besides."""

    editor: "Editor"
    name: str = "tree"  # of the table: downloads are named after it
    write_script: Callable[["Editor"], str] = lambda editor: editor.script()
    may_have_seen_held_out: bool = False  # it began as a saved tree whose training rows are not known

    def __post_init__(self) -> None:
        self.kept = self.editor.tree  # the last tree that was saved, or that needs no saving

    def script(self) -> str:
        return self.write_script(self.editor)

    @property
    def scored_rows(self) -> Examples:
        """The held-out rows or, if there are none, the training rows."""
        return self.editor.held_out or self.editor.examples

    def validation(self, tree: Tree, lang: str) -> Validation:
        """A tree of the editor's on those rows. This spares making its `model`, which sorts a numeric target."""
        rows = self.scored_rows
        return self.editor._estimator._validate(tree, rows.X, rows.y, rows.weight, lang)


class FirstScreen(Protocol):
    """The screen on which a person chooses what to learn from a file."""

    choices: Choices  # the last that were made

    @property
    def has_model(self) -> bool:
        """Whether there is a saved model to start from."""

    def form(self, say: Say) -> dict[str, Any]:
        """What first_screen.html shows for those choices."""

    def take_model(self, name: str, content: bytes) -> None:
        """Choose to start from a model that the browser sent."""

    def start(self) -> Document: ...


class Workspace:
    """Whoever reads or changes it holds ``lock``. Only an editor that was made in Python has no ``first_screen``."""

    def __init__(self, document: Document | None, first_screen: FirstScreen | None = None) -> None:
        self.document, self.first_screen = document, first_screen
        self.lock = threading.Lock()
        self.version = 0  # grows with every change of the tree
        self.notice = ""  # for the next page to show

    def start(self, say: Say) -> None:
        """Begin anew with the first screen's choices."""
        assert self.first_screen is not None
        if self.first_screen.choices.start == "model" and not self.first_screen.has_model:
            raise ValueError(say("Choose the file of a saved model."))
        document = self.first_screen.start()
        self.notice = self.keep_edits(say)
        self.document = document
        self.version += 1

    def keep_edits(self, say: Say) -> str:
        """Save an edited tree and its script under new names, and say where: in the terminal, and to the caller.

        A download does not count as saved, since a browser does not tell whether it kept the file.
        """
        document = self.document
        if document is None or document.editor.tree is document.kept:
            return ""
        try:
            paths = _save(document, Path.cwd())
        except OSError:  # the folder may be read-only
            paths = _save(document, Path(tempfile.mkdtemp(prefix="sapwood-")))
        document.kept = document.editor.tree
        words = say("The edited tree is saved as {}, and its script as {}", *paths)
        with suppress(OSError):  # the terminal may be gone
            print(words, file=sys.stderr, flush=True)
        return words


def _save(document: Document, folder: Path) -> list[Path]:
    stems = (f"{document.name}-edited" + (f"-{n}" if n > 1 else "") for n in count(1))
    pairs = ([folder / f"{stem}{suffix}" for suffix in (".json", ".py")] for stem in stems)
    model, script = next(pair for pair in pairs if not any(path.exists() for path in pair))
    document.editor.model.save(model)
    with atomic_write(script) as stream:
        stream.write(document.script().encode())
    return [model, script]

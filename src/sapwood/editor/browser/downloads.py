"""The files that the page offers. A request names only the kind, and each is written in a folder of our own."""

import tempfile
from pathlib import Path

from sapwood.editor.browser.workspace import Document
from sapwood.export.sql.dialects import DIALECTS

SUFFIXES = {"model": ".json", "script": ".py", "pack": ".xlsx", "svg": ".svg", "png": ".png", "pdf": ".pdf"}
SUFFIXES |= dict.fromkeys(DIALECTS, ".sql")


def download(document: Document, kind: str, lang: str) -> tuple[str, bytes]:
    """A file's name and content."""
    if kind not in SUFFIXES:
        raise ValueError(f"there is no download {kind!r:.40}. There are: {', '.join(SUFFIXES)}")
    editor = document.editor
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file" + SUFFIXES[kind])
        if kind == "model":
            editor.model.save(path)
        elif kind == "script":
            path.write_bytes(document.script().encode())
        elif kind == "pack":
            document.validation(editor.tree, lang).save(path)
        elif kind in DIALECTS:
            path.write_bytes(editor.model.to_sql([document.name], kind, leaf=True).encode())
        else:
            editor.model.draw(path, lang=lang)
        content = path.read_bytes()
    return f"{document.name}-{'validation' if kind == 'pack' else 'tree'}{path.suffix}", content

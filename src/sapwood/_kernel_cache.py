"""Compiled kernels on disk: one file to a kernel and signature, which begins with the hash of the rest.

The cache only saves time. A file that is damaged, or cannot be read or written, is done without.
"""

import hashlib
import os
import shutil
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from sys import implementation

import platformdirs

from sapwood import __version__
from sapwood._files import atomic_write

VERSIONS_KEPT = 8  # several environments may share the cache
HASH_BYTES = hashlib.sha256().digest_size
NAME_LENGTH = 16

write_errors: list[str] = []  # only `sapwood compile` reports them


def short_hash(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:NAME_LENGTH]


def _hash_of_sources() -> str:
    """Kernels take constants, types and callees from all over the package, so every file counts."""
    digest = hashlib.sha256(__version__.encode())
    for path in sorted(Path(__file__).parent.rglob("*.py")):
        with suppress(OSError):  # an editor's lock file, for one
            digest.update(path.read_bytes())
    return digest.hexdigest()


_IMPORTED_SOURCES = _hash_of_sources()


@cache
def folder() -> Path:
    """The folder for these versions of sapwood, Numba, NumPy and Python."""
    root = os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("sapwood")
    versions = _IMPORTED_SOURCES, version("numba"), version("numpy"), implementation.cache_tag
    return Path(root, "kernels", short_hash(*versions, os.environ.get("NUMBA_BOUNDSCHECK"))).absolute()


def has(kernel: str) -> bool:
    """Is this kernel there, for any signature?"""
    try:
        return any(folder().glob(f"{kernel}-*"))
    except OSError:
        return False


def read(kernel: str, signature: str) -> bytes | None:
    try:
        stored = _path(kernel, signature).read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(folder())  # marks this version as in use
    checksum, content = stored[:HASH_BYTES], stored[HASH_BYTES:]
    return content if hashlib.sha256(content).digest() == checksum else None


def write(kernel: str, signature: str, content: bytes) -> None:
    if _hash_of_sources() != _IMPORTED_SOURCES:  # this process may hold a mixture of two versions
        write_errors.append("sapwood's files changed while it ran")
        return
    try:
        create()
        with atomic_write(_path(kernel, signature)) as stream:
            stream.write(hashlib.sha256(content).digest() + content)
    except OSError as error:
        write_errors.append(str(error))


def create() -> None:
    if not folder().exists():
        folder().mkdir(parents=True, exist_ok=True)
        _remove_old_versions()


def _path(kernel: str, signature: str) -> Path:
    return folder() / f"{kernel}-{short_hash(signature)}.nbc"


def _remove_old_versions() -> None:
    with suppress(OSError):  # another process may be removing them too
        versions = sorted(folder().parent.glob("[0-9a-f]" * NAME_LENGTH), key=lambda path: path.stat().st_mtime)
        for old in versions[:-VERSIONS_KEPT]:
            shutil.rmtree(old, ignore_errors=True)

"""Compiling a kernel with Numba. Importing this file imports Numba.

It uses three of Numba's private names, to put `_kernel_cache` in place of Numba's own cache. That one fails on a
damaged file or a full disk, and notices changes to the kernel's own file only. It uses three more to save a third of
the compiler's time (see `_CalleeCompiler`).
"""

import pickle
import sys
import time
from collections.abc import Callable
from typing import Any

import numba
from llvmlite import ir
from numba.core import caching, cgutils, compiler, event, serialize

from sapwood import _kernel_cache, _uncompiled

OPTIMISED_APART = "sapwood.learn.optimal"  # its search takes twice as long if its callees use `_CalleeCompiler`


def dispatcher(function: Callable[..., Any], options: dict[str, Any], cached_as: str | None) -> Any:
    """``function``, to be compiled for each signature that it is called with."""
    common: dict[str, Any] = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
    if options and not function.__module__.startswith(OPTIMISED_APART):
        common["pipeline_class"] = _CalleeCompiler
    lazy: Any = numba.njit(**common, **options)(function)
    if cached_as is not None:
        lazy._cache = _Cache(cached_as)
    return lazy


@numba.extending.type_callable(_uncompiled.prefetch)
def _type_prefetch(_: Any) -> Any:
    return lambda array, index: numba.types.none


@numba.extending.lower_builtin(_uncompiled.prefetch, numba.types.Array, numba.types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = context.cast(builder, arguments[1], signature.args[1], numba.types.intp)
    byte = builder.add(
        builder.ptrtoint(array.data, index.type), builder.mul(index, builder.extract_value(array.strides, 0))
    )
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    to_read, to_keep, of_data = map(cgutils.int32_t, (0, 3, 1))
    intrinsic = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(intrinsic, [builder.inttoptr(byte, cgutils.voidptr_t), to_read, to_keep, of_data])
    return context.get_dummy_value()


class _CalleeCompiler(compiler.Compiler):
    """For a function that only kernels call. Numba would optimise it and make machine code of it, and do so again
    within each of its callers, up to the kernel. Only that last time is needed."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        context = self.state.targetctx = self.state.targetctx.subtarget()
        library = self.state.library = context.codegen().create_library("callee")
        library._optimize_final_module = lambda: None
        library._finalize_final_module = lambda: setattr(library, "_finalized", True)
        context.get_executable = lambda *_: [].append  # any new built-in method: it serves only as a key


class _Cache(caching.NullCache):
    """What a dispatcher asks before it compiles, and tells afterwards."""

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel

    def load_overload(self, signature: Any, context: Any) -> Any:
        content = _kernel_cache.read(self.kernel, _key(signature, context))
        if content is None:
            return None
        context.refresh()
        return compiler.CompileResult._rebuild(context, *pickle.loads(content))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if not compiled.library.has_dynamic_globals:  # addresses hold in this process only
            content = serialize.dumps(compiled._reduce())
            _kernel_cache.write(self.kernel, _key(signature, compiled.target_context), content)


def _key(signature: Any, context: Any) -> str:
    """The arguments' types and the processor, since machines may share a home folder."""
    return f"{signature} {context.codegen().magic_tuple()}"


class _Progress(event.Listener):
    """Tells a person why a call takes so long, and counts on one line, which is erased when the call goes on.

    Numba compiles on one thread at a time, and a callee in the middle of its caller.
    """

    def __init__(self) -> None:
        self.depth = self.functions = self.width = 0
        self.seconds = self.since = 0.0

    def on_start(self, compilation: Any) -> None:
        if not _is_shown(compilation):
            return
        if not self.functions:
            print("sapwood: compiling for this machine; later runs start at once.", file=sys.stderr, flush=True)
        if not self.depth:
            self.since = time.monotonic()
        self.depth += 1
        self.functions += 1
        self._show(f"function {self.functions}, {self.seconds + time.monotonic() - self.since:.0f} s")

    def on_end(self, compilation: Any) -> None:
        if not _is_shown(compilation):
            return
        self.depth -= 1
        if not self.depth:
            self.seconds += time.monotonic() - self.since
            self._show("")

    def _show(self, line: str) -> None:
        if not hasattr(sys.stderr, "rich_proxied_file"):  # otherwise a spinner has the line
            print(f"\r{line:{self.width}}\r", end="", file=sys.stderr, flush=True)
            self.width = len(line)


def _is_shown(compilation: Any) -> bool:
    """Is it one of our kernels, with a person watching at a terminal or in a notebook?"""
    if not str(compilation.data["dispatcher"].py_func.__module__).startswith("sapwood."):
        return False
    in_notebook = type(sys.stderr).__module__.startswith(("ipykernel", "marimo"))
    return in_notebook or (hasattr(sys.stderr, "isatty") and sys.stderr.isatty())


event.register("numba:compile", _Progress())

"""``sapwood compile``."""

import time

from sapwood.cli.terminal import working


def compile_kernels() -> None:
    """Compile everything ahead, so that no later fit waits. For container images and clusters."""
    from sapwood import _jit, _kernel_cache
    from sapwood.cli.warm_up import warm_up

    if _jit.compile_mode() == "never":
        raise ValueError("the compiler is switched off. Unset SAPWOOD_COMPILE and NUMBA_DISABLE_JIT")
    _kernel_cache.create()
    _jit.compile_from_now_on()
    start = time.monotonic()
    with working("Compiling") as doing:
        warm_up(lambda learner: doing(f"Compiling {learner}"))
    if _kernel_cache.write_errors:
        raise OSError(f"the kernels could not be kept ({_kernel_cache.write_errors[0]}). Set NUMBA_CACHE_DIR")
    print(f"The kernels are ready after {time.monotonic() - start:.0f} s, in {_kernel_cache.folder()}")

"""Fresh Python processes, each with the kernel cache and the compiler's mode that a test gives it."""

import os
import subprocess
import sys


def start(code, cache=None, mode="always", **options):
    environment = {**os.environ, "SAPWOOD_COMPILE": mode, "NUMBA_DISABLE_JIT": "0", **options.pop("env", {})}
    if cache is not None:
        environment["NUMBA_CACHE_DIR"] = str(cache)
    return subprocess.Popen([sys.executable, "-c", code], env=environment, stdout=subprocess.PIPE, text=True, **options)


def output(code, cache=None, mode="always", **options):
    process = start(code, cache, mode, **options)
    printed = process.communicate()[0]
    assert process.returncode == 0
    return printed.strip()

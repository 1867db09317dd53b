"""``pytest --uncompiled`` runs the kernels as plain Python, and skips a test once that makes it too slow."""

import os
import time

import pytest

from sapwood import _jit, _uncompiled

SECONDS_PER_TEST = 1.0  # of processor time
TOO_LARGE = "too large to run uncompiled"


def pytest_addoption(parser):
    parser.addoption("--uncompiled", action="store_true", help="Switch the compiler off, and skip the large tests.")


def pytest_configure(config):
    if config.getoption("uncompiled"):
        os.environ["SAPWOOD_COMPILE"] = "never"
        config.pluginmanager.register(SkipLargeTests())


class SkipLargeTests:
    def __init__(self):
        self.call, _uncompiled.call = _uncompiled.call, self.call_if_small
        self.end, self.too_large = float("inf"), False

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self):
        self.end, self.too_large = time.process_time() + SECONDS_PER_TEST, False

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        """scikit-learn's checks turn any exception, a skip too, into one of their own."""
        try:
            return (yield)
        except Exception:
            if self.too_large:
                pytest.skip(TOO_LARGE)
            raise

    def call_if_small(self, function, arguments):
        if time.process_time() > self.end or _uncompiled.largest_array(arguments) > _jit.LARGE_ARRAY:
            self.too_large = True
            pytest.skip(TOO_LARGE)
        return self.call(function, arguments)

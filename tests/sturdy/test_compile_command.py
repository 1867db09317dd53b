"""``sapwood compile``."""

import subprocess

import pytest

from tests.sturdy.processes import output, start

COMPILE = "from sapwood.cli import main; main(['compile'])"

# The cache is shared with other tests, so a kernel that is loaded late counts as one that is compiled late.
AFTERWARDS = """
import contextlib, gc, importlib, pkgutil
import numpy as np, sapwood
from sklearn.base import is_classifier
from sklearn.datasets import load_wine, make_classification
from sapwood._jit import _Kernel
from sapwood.cli import main

def signatures():
    kernels = [found for found in gc.get_objects() if type(found) is _Kernel and not found.options]
    return {kernel: len(kernel.dispatcher.signatures) for kernel in kernels}

with contextlib.suppress(SystemExit):
    main(["compile"])
for module in pkgutil.walk_packages(sapwood.__path__, "sapwood."):
    importlib.import_module(module.name)
before = signatures()
print("never run:", [kernel.__name__ for kernel, count in before.items() if not count and not kernel.is_cached])

wine, kind = load_wine(return_X_y=True, as_frame=True)
wine["origin"] = (wine.pop("magnesium") % 7).astype(str)
wide, label = make_classification(30_000, 12, random_state=0)
wide = np.asfortranarray(wide.round(1), np.float32)
wide.flags.writeable = False
for X, y in (wine.mask(np.eye(*wine.shape, dtype=bool)), kind), (wide, label), (wine.to_numpy(float), kind > 0):
    for name in sapwood.__all__:
        if name.endswith(("Classifier", "Regressor")):
            model = getattr(sapwood, name)(**{"time_limit": 0.3} if name.startswith("Optimal") else {})
            model.fit(X, y if is_classifier(model) else y * 1.5, np.arange(len(y)) % 3)
            model.score(X, y), model.predict(X[:1]), model.report("report.html", X[:200], y[:200])
            if name != "ModelTreeRegressor":
                model.shap_values(X[:9])
print("compiled late:", [kernel.__name__ for kernel, count in signatures().items() if count != before[kernel]])
"""


def test_nothing_is_left_to_compile(tmp_path):
    ready, never_run, late = output(AFTERWARDS, cwd=tmp_path).splitlines()
    assert ready.startswith("The kernels are ready")
    assert (never_run, late) == ("never run: []", "compiled late: []")


@pytest.mark.parametrize(("mode", "cause"), [("never", "switched off"), ("auto", "Not a directory")])
def test_it_refuses_at_once_when_it_could_keep_nothing(tmp_path, mode, cause):
    (tmp_path / "file").touch()
    process = start(COMPILE, tmp_path / "file" / "cache", mode, stderr=subprocess.PIPE)
    assert cause in process.communicate()[1]
    assert process.returncode == 1

import subprocess
import sys

import pytest

from tests.processes import environment

# In a process of its own, which has compiled or loaded nothing else.
FITS_AFTER_COMPILING = """
import gc, sys
import numpy as np
from numba.core.dispatcher import Dispatcher
from whytree.core import TreeClassifier, TreeRegressor
from whytree.service.app.commands import open_context
from whytree.service.app.compiling import compile_kernels
from whytree.service.demo import install_demo

def compiled():
    kernels = (each for each in gc.get_objects() if isinstance(each, Dispatcher))
    return {(kernel.__name__, types) for kernel in kernels for types in kernel.signatures}

compile_kernels()
before = compiled()
install_demo(open_context())
X = np.random.default_rng(0).random((300, 4))
for criterion in ("squared_error", "absolute_error", "r2"):
    TreeRegressor(criterion=criterion, max_depth=3).fit(X, X.sum(axis=1), sample_weight=X[:, 0]).predict(X)
TreeClassifier(criterion="entropy", prune="reduced_error").fit(X, (X[:, 0] * 5).astype(int)).predict(X)
sys.exit(str(compiled() - before) if compiled() != before or not before else 0)
"""


@pytest.mark.slow
def test_after_whytree_compile_no_training_needs_another_kernel(sqlite_url):
    command = [sys.executable, "-c", FITS_AFTER_COMPILING]
    run = subprocess.run(command, env=environment(sqlite_url), capture_output=True, text=True)
    assert run.returncode == 0, run.stderr

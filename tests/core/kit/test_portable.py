"""The same rows and seed give the same model on any processor."""

import ast
import json
import os
import subprocess
import sys
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
from scipy import special

from whytree.core import learn
from whytree.core.kit import portable

# Each library takes the code that it would on a processor of 2010, with no AVX and no fused multiply-add.
OLD_PROCESSOR = {
    "NPY_DISABLE_CPU_FEATURES": "X86_V3 X86_V4 AVX512_ICL AVX512_SPR",
    "OPENBLAS_CORETYPE": "Nehalem",
    "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX,-AVX2,-FMA,-AVX512F",
    "PYTHONHASHSEED": "1",
}


def last_places_off(found, exact):
    return max(abs(Decimal(a) - b) / Decimal(np.spacing(abs(a))) for a, b in zip(found.tolist(), exact, strict=True))


def test_exp_and_log_agree_with_decimal_arithmetic():
    rng = np.random.default_rng(0)
    powers = np.concatenate([rng.uniform(-700, 700, 500), rng.normal(size=500), [0.0, 700.0, -700.0]])
    assert last_places_off(portable.exp(powers), [Decimal(each).exp() for each in powers.tolist()]) < 2
    numbers = np.concatenate([np.exp(powers), 1 + rng.normal(size=200) / 1e6, [5e-324]])
    assert last_places_off(portable.log(numbers), [Decimal(each).ln() for each in numbers.tolist()]) < 4


def test_the_functions_built_on_them_agree_with_scipy():
    log_odds = np.linspace(-30, 30, 120).reshape(3, -1).T
    shares = np.linspace(0, 1, 101)
    np.testing.assert_allclose(portable.expit(log_odds), special.expit(log_odds), rtol=1e-14)
    np.testing.assert_allclose(portable.softplus(log_odds), np.logaddexp(0, log_odds), atol=1e-14)
    np.testing.assert_allclose(portable.logit(shares[1:-1]), special.logit(shares[1:-1]), atol=1e-14)
    np.testing.assert_allclose(portable.x_log_x(shares), -special.entr(shares), atol=1e-15)
    assert portable.expit([-np.inf, np.inf]).round(300).tolist() == [0, 1]
    assert np.isnan(portable.exp(np.nan))


def trained(*arguments, **variables):
    command = [sys.executable, "-m", "tests.core.kit.other_processor", *arguments]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.slow
def test_models_and_explanations_are_the_same_with_other_processors_last_digits():
    assert trained("--move-last-digits", **OLD_PROCESSOR) == trained()


def test_the_learners_leave_products_of_arrays_to_the_portable_functions():
    """An operator cannot be stood in for, so the test above sees `@` only where two BLAS kernels happen to differ."""
    found = [
        f"{path.name}:{node.lineno}"
        for path in Path(learn.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(getattr(node, "op", None), ast.MatMult) or getattr(node, "attr", "") in ("linalg", "vdot")
    ]
    assert not found

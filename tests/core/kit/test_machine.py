"""What the core takes from the machine: its cores, and the cache of compiled code."""

import io
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import whytree
from whytree.core.kit import threads

KERNEL = """
from whytree.core.kit.jit import kernel

@kernel
def double(number):
    return 2 * number

print(double(21), sum(double.stats.cache_hits.values()))
"""


def run(*arguments, **variables):
    done = subprocess.run([sys.executable, *arguments], env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@pytest.mark.parametrize(
    ("files", "cores"),
    [
        ({"cpu.max": "300000 100000\n"}, 3),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "9900000 100000\n"}, 64),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "250000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 3),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_a_cpu_quota_bounds_the_threads(monkeypatch, files, cores):
    """The files in which Linux states a quota are stood in for, since making a real one takes privileges."""

    def stand_in(path):
        name = path.removeprefix("/sys/fs/cgroup/")
        if name not in files:
            raise FileNotFoundError(path)
        return io.StringIO(files[name])

    monkeypatch.setattr(threads, "open", stand_in, raising=False)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: set(range(64)), raising=False)
    assert threads.usable_cores.__wrapped__() == cores


@pytest.mark.parametrize("damaged", ["*.nbi", "*.nbc"])
@pytest.mark.slow
def test_a_truncated_cache_file_is_compiled_again_and_replaced(tmp_path, damaged):
    script, cache = tmp_path / "script.py", tmp_path / "cache"
    script.write_text(KERNEL)
    assert run(script, WHYTREE_CACHE_DIR=str(cache)) == ["42", "0"]
    (file,) = cache.rglob(damaged)
    file.write_bytes(file.read_bytes()[:40])
    assert [run(script, WHYTREE_CACHE_DIR=str(cache)) for _ in range(2)] == [["42", "0"], ["42", "1"]]


@pytest.mark.slow
def test_a_kernel_is_compiled_again_when_a_constant_that_it_takes_from_another_file_changes(tmp_path):
    package = tmp_path / "whytree"
    shutil.copytree(Path(whytree.__file__).parent, package, ignore=shutil.ignore_patterns("__pycache__", "service"))
    (package / "core" / "kit" / "factor.py").write_text("FACTOR = 2")
    (package / "core" / "models" / "between.py").write_text("from whytree.core.kit import (\n    factor,\n)")
    script = tmp_path / "script.py"
    script.write_text("from whytree.core.models.between import factor" + KERNEL.replace("2 *", "factor.FACTOR *"))
    settings = {"WHYTREE_CACHE_DIR": str(tmp_path / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    assert run(script, **settings) == ["42", "0"]
    (package / "core" / "kit" / "factor.py").write_text("FACTOR = 3")
    assert [run(script, **settings) for _ in range(2)] == [["63", "0"], ["63", "1"]]

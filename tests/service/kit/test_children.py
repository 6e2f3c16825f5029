"""However a child was started, it ends when its parent is killed."""

import subprocess
import sys

import psutil
import pytest

from tests.processes import wait_until

PARENT = """
import os, time
from whytree.service.kit import children

def linger(*_):
    print(os.getpid(), flush=True)
    time.sleep(120)

if __name__ == "__main__":
    kept = children.{start}
    time.sleep(120)
"""


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "start", ["start_child(linger)", "start_connected_child(linger, preload='os')", "start_pool(1).submit(linger)"]
)
def test_a_child_ends_with_its_killed_parent(tmp_path, start):
    script = tmp_path / "parent.py"
    script.write_text(PARENT.format(start=start))
    with subprocess.Popen([sys.executable, script], stdout=subprocess.PIPE) as parent:
        try:
            child = psutil.Process(int(parent.stdout.readline()))
            assert not has_ended(child)
        finally:
            parent.kill()
    wait_until(lambda: has_ended(child), "the child to end", 20)

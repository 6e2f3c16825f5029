"""A Python that starts with whytree already imported.

The tests start some three hundred servers, workers and helpers, and importing the code costs each of them two seconds.
So `forking.py` imports it once, and forks a process for each. `stand_in.py` is run in Python's place: it asks for
the fork, passes signals on, and ends as the fork does.

A fork is a child of `forking.py`, so a test that looks at a process's children, or freezes one, is marked `own_python`.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

_HERE = Path(__file__).parent


@contextmanager
def preloaded_python():
    """The path of a program that can be run in place of `sys.executable`."""
    with tempfile.TemporaryDirectory(prefix="whytree-python-", dir="/tmp") as folder:  # a socket's path must be short
        program = Path(folder, "python")
        program.write_text(f"#!{sys.executable} -IS\n{(_HERE / 'stand_in.py').read_text()}")
        program.chmod(0o755)
        command = [sys.executable, "-P", _HERE / "forking.py", program]
        env = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}
        with subprocess.Popen(command, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as forking:
            assert forking.stdout.readline(), "the code could not be imported"
            yield str(program)

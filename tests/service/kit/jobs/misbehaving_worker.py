"""`whytree worker`, in which a training misbehaves as the model's name says. Other models train as usual."""

import os
import signal
import time

from sqlalchemy import exc

from whytree.service.app.cli import main
from whytree.service.app.handlers import HANDLERS

real_run = HANDLERS["train"]


def run(ctx, job):
    name = job.request["model"]
    if name.startswith("hangs"):
        while True:
            job.progress(0.5, "hanging")
            time.sleep(0.05)
    if name.startswith("cut-off"):  # meets an outage just as it loses the job
        job.progress(0.5, "hanging")
        while job.interruption is None:
            time.sleep(0.05)
        raise exc.TimeoutError
    if name.startswith("kills"):
        os.kill(os.getpid(), signal.SIGKILL)
    if name.startswith("raises"):
        raise KeyError("an applicant's secret")
    if name.startswith("deaf"):  # misses a cancel until it comes to store its version
        job.progress(0.5, "hanging")
        while job.interruption is None:
            time.sleep(0.05)
        job.interruption, job.progress = None, lambda done, stage: None
    if name.startswith("compiles"):
        compile_until_interrupted(job)
    result = real_run(ctx, job)
    if name.startswith("publishes-then-dies"):
        os.kill(os.getpid(), signal.SIGKILL)
    return result


def compile_until_interrupted(job):
    import numba

    while True:
        job.progress(0.1, "growing")
        numba.njit(lambda x: x + 1)(1)


HANDLERS["train"] = run
main()

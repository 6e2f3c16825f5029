"""Independent pieces of work on threads, under one progress."""

from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, CancelledError, ThreadPoolExecutor, wait
from threading import Event
from typing import TypeVar

from whytree.core.kit.feedback import Progress
from whytree.core.kit.threads import thread_count

Result = TypeVar("Result")
_SECONDS_BETWEEN_REPORTS = 0.1


def run_in_parallel(
    pieces: Sequence[Callable[[Progress], Result]], threads: int | None, progress: Progress, stage: str
) -> list[Result]:
    """Run the pieces on threads, and return each one's result, in order.

    `progress` is called only on the caller's thread. If it raises, or a piece does, the others stop when they next
    report. The stage is `stage`, unless a piece is waiting for the compiler.
    """
    done = [0.0] * len(pieces)
    stopped = Event()
    compiling = set[int]()

    def run(number: int) -> Result:
        def report(share: float, own_stage: str) -> None:
            if stopped.is_set():
                raise CancelledError
            done[number] = max(done[number], share)
            if own_stage == "compiling":
                compiling.add(number)
            else:
                compiling.discard(number)

        result = pieces[number](report)
        report(1.0, stage)
        return result

    pool = ThreadPoolExecutor(thread_count(threads))
    try:
        futures = [pool.submit(run, number) for number in range(len(pieces))]
        waiting = set(futures)
        while waiting:
            progress(sum(done) / len(done), "compiling" if compiling else stage)
            ended, waiting = wait(waiting, _SECONDS_BETWEEN_REPORTS, FIRST_EXCEPTION)
            for future in ended:
                future.result()
        return [future.result() for future in futures]
    finally:
        stopped.set()
        pool.shutdown(cancel_futures=True)

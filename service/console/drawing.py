"""Pages that draw are made in a child process, which yields the CPU to decisions and shares no lock with them.

On a thread, matplotlib would hold the interpreter's lock, and every decision would wait for its turn at it.
"""

import os
import traceback
from collections.abc import Callable
from functools import cache, partial
from importlib import import_module
from typing import Concatenate, ParamSpec, TypeVar

from anyio import CapacityLimiter, to_process

from whytree.service.context import Context
from whytree.service.settings import Settings

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

_PROCESSES = 2  # so that one long verification or comparison does not hold up every page


def _limiter(_ctx: Context) -> CapacityLimiter:
    return CapacityLimiter(_PROCESSES)


async def apart(
    ctx: Context,
    work: Callable[Concatenate[Context, Arguments], Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """`work(ctx, ...)` in a drawing process. Pickles pass only between the two processes, and none is stored."""
    call = partial(_run, ctx.settings.model_dump_json(), work, *arguments, **options)
    return await to_process.run_sync(call, limiter=ctx.part(_limiter))


@cache
def _own_context(settings: str) -> Context:
    ctx = Context(Settings.model_validate_json(settings))
    if hasattr(os, "nice"):
        os.nice(ctx.settings.worker_niceness)
    import_module("whytree.service.console.routes")  # every table, as some refer to others by name
    return ctx


def _run(settings: str, work: Callable[..., Result], *arguments: object, **options: object) -> Result:
    try:
        return work(_own_context(settings), *arguments, **options)
    except Exception as error:
        error.add_note("".join(traceback.format_tb(error.__traceback__)))  # a pickle leaves the traceback behind
        raise

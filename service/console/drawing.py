"""Pages that draw are made in a helper process, since matplotlib would hold the interpreter's lock."""

from collections.abc import Callable
from typing import Concatenate, ParamSpec, TypeVar

from fastapi.concurrency import run_in_threadpool

from whytree.service.context import Context
from whytree.service.heavy import hand_over

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


async def apart(
    ctx: Context,
    work: Callable[Concatenate[Context, Arguments], Result],
    *arguments: Arguments.args,
    **options: Arguments.kwargs,
) -> Result:
    """`work(ctx, ...)`, after the request has started again in a helper."""
    hand_over("page")
    return await run_in_threadpool(work, ctx, *arguments, **options)

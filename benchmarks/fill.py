"""Filling a log with many decisions, through the function that every route uses."""

import asyncio
import random
from collections.abc import Mapping, Sequence
from typing import Any

from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context

_CALLER = Caller("0" * 32, "loan-backend", "scorer")


def fill_log(
    ctx: Context,
    model: str,
    features: Sequence[Mapping[str, Any]],
    count: int,
    block: int = 5000,
) -> list[str]:
    """Record `count` decisions on rows drawn from `features`, `block` to a commit. Returns the applicants' IDs.

    The IDs are random, which is the worst order for their index. A server may be running on the same database.
    """
    ids = [f"A-{random.randrange(10**16):016d}" for _ in range(count)]

    async def add(starts: range) -> None:
        for start in starts:
            some = [Applicant(applicant_id=id, features=random.choice(features)) for id in ids[start : start + block]]
            await make_decisions(ctx, _CALLER, Question(model, some))

    asyncio.run(add(range(0, count, block)))
    return ids

"""One inference: tensors in, the same decisions as /predict makes, tensors out."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from whytree.service.deciding.decisions import Question, make_decisions
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.registry.cache import current_version
from whytree.service.web.inference_protocol.inputs import read_applicants, split_body
from whytree.service.web.inference_protocol.outputs import wanted_outputs, write_answer

Result = TypeVar("Result")

_SMALL_BODY = 8192  # bytes; reading a larger one on the event loop would hold up other decisions


async def infer(
    ctx: Context, caller: Caller, reference: str, body: bytes, json_length: int | None, idempotency_key: str | None
) -> tuple[bytes, bytes]:
    """Decide on a request's rows, and give the response's JSON and its binary tensors.

    Whatever can be refused is refused before anything is recorded.
    """

    async def run(work: Callable[[], Result]) -> Result:
        return work() if len(body) <= _SMALL_BODY else await asyncio.to_thread(work)

    version = await current_version(ctx, reference)
    request, binary = await run(partial(split_body, body, json_length))
    if request.model_name not in (None, version.name, reference):
        detail = f"model_name differs from {version.name!r} in the address. Make them agree, or leave it out."
        raise Invalid("invalid_input", detail, "model_name")
    wanted = wanted_outputs(request, version.decider)
    applicants = await run(partial(read_applicants, ctx.settings, version, request.inputs, binary))
    record = request.parameters.record if request.parameters else True
    question = Question(reference, applicants, record=record, batch=True, idempotency_key=idempotency_key)
    rows = await make_decisions(ctx, caller, question)
    return await run(partial(write_answer, request.id, wanted, applicants, rows))

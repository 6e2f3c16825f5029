"""The routes of the Open Inference Protocol, for clients that are written for KServe, Triton or MLServer."""

from typing import Annotated, Any, TypeAlias

from fastapi import APIRouter, Header, Path, Request, Response

from whytree import __version__
from whytree.service.deciding.schemas import LONGEST_KEY
from whytree.service.kit.access.callers import Caller, ScorerOrAuditor
from whytree.service.kit.context import AppContext, Context
from whytree.service.kit.errors import Malformed
from whytree.service.kit.telemetry.health import Health
from whytree.service.registry.cache import current_version
from whytree.service.web.inference_protocol.infer import infer
from whytree.service.web.inference_protocol.inputs import JSON_LENGTH
from whytree.service.web.inference_protocol.metadata import model_metadata
from whytree.service.web.inference_protocol.schemas import (
    InferenceRequest,
    InferenceResponse,
    ModelMetadata,
    ModelReady,
    ServerLive,
    ServerMetadata,
    ServerReady,
)

router = APIRouter(prefix="/v2", tags=["inference_protocol"])

Name: TypeAlias = Annotated[str, Path(max_length=200, examples=["loans"])]
Which: TypeAlias = Annotated[str, Path(max_length=200, description="A version's number, or an alias.", examples=["1"])]
JsonLength: TypeAlias = Annotated[
    int | None, Header(alias=JSON_LENGTH, ge=0, description="The bytes of JSON, if binary tensors follow it.")
]
Key: TypeAlias = Annotated[str | None, Header(alias="Idempotency-Key", min_length=1, max_length=LONGEST_KEY)]


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    """A JSON schema with each reference replaced by its definition."""
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}


def _infer_route() -> dict[str, Any]:
    """The options of an infer route. Its body may be more than JSON, so its schema is given by hand."""
    schema = InferenceRequest.model_json_schema(ref_template="{model}")
    definitions = schema.pop("$defs")
    content = {"application/json": {"schema": _inlined(schema, definitions)}}
    return {
        "response_model": InferenceResponse,
        "responses": {200: {"content": {"application/octet-stream": {}}}},
        "openapi_extra": {"requestBody": {"required": True, "content": content}},
    }


@router.get("")
async def get_v2_server_metadata(caller: ScorerOrAuditor) -> ServerMetadata:
    """The server's name and version, and the extensions that it speaks."""
    return ServerMetadata(name="whytree", version=__version__, extensions=["binary_tensor_data"])


@router.get("/health/live")
async def check_v2_live() -> ServerLive:
    """As `/health/live`."""
    return ServerLive(live=True)


@router.get("/health/ready")
async def check_v2_ready(ctx: AppContext) -> ServerReady:
    """As `/health/ready`."""
    await ctx.part(Health).require_ready()
    return ServerReady(live=True, ready=True)


@router.get("/models/{name}", response_model_exclude_none=True)
def get_v2_model_metadata(ctx: AppContext, caller: ScorerOrAuditor, name: Name) -> ModelMetadata:
    """The inputs and outputs of the model's `production` version."""
    return model_metadata(ctx, name)


@router.get("/models/{name}/versions/{version}", response_model_exclude_none=True)
def get_v2_version_metadata(ctx: AppContext, caller: ScorerOrAuditor, name: Name, version: Which) -> ModelMetadata:
    """The inputs and outputs of one version."""
    return model_metadata(ctx, f"{name}@{version}")


@router.get("/models/{name}/ready")
async def check_v2_model_ready(ctx: AppContext, caller: ScorerOrAuditor, name: Name) -> ModelReady:
    """Answers 200 if the `production` version loads and decisions can be stored."""
    return await _ready(ctx, name)


@router.get("/models/{name}/versions/{version}/ready")
async def check_v2_version_ready(ctx: AppContext, caller: ScorerOrAuditor, name: Name, version: Which) -> ModelReady:
    """Answers 200 if the version loads and decisions can be stored."""
    return await _ready(ctx, f"{name}@{version}")


@router.post("/models/{name}/infer", **_infer_route())
async def infer_v2_model(
    ctx: AppContext,
    caller: ScorerOrAuditor,
    request: Request,
    name: Name,
    json_length: JsonLength = None,
    key: Key = None,
) -> Response:
    """Decide each row under the `production` version, and record it as `/predict` does."""
    return await _answer(ctx, caller, request, name, json_length, key)


@router.post("/models/{name}/versions/{version}/infer", **_infer_route())
async def infer_v2_version(
    ctx: AppContext,
    caller: ScorerOrAuditor,
    request: Request,
    name: Name,
    version: Which,
    json_length: JsonLength = None,
    key: Key = None,
) -> Response:
    """Decide each row under one version, and record it as `/predict` does."""
    return await _answer(ctx, caller, request, f"{name}@{version}", json_length, key)


async def _ready(ctx: Context, reference: str) -> ModelReady:
    version = await current_version(ctx, reference)
    await ctx.part(Health).require_ready()
    return ModelReady(name=version.name, ready=True)


async def _answer(
    ctx: Context, caller: Caller, request: Request, reference: str, json_length: int | None, key: str | None
) -> Response:
    if request.headers.get("content-encoding", "identity") != "identity":
        raise Malformed(
            "malformed_request", "Compressed bodies are not read. Turn off compression.", "Content-Encoding"
        )
    head, binary = await infer(ctx, caller, reference, await request.body(), json_length, key)
    if not binary:
        return Response(head, media_type="application/json")
    return Response(head + binary, headers={JSON_LENGTH: str(len(head))}, media_type="application/octet-stream")

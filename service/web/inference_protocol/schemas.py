"""The protocol's objects. Their names are the specification's."""

from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, Field, StrictBool, StrictInt

from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.http.schemas import Body, Text

Datatype: TypeAlias = Literal[
    "BOOL", "UINT8", "UINT16", "UINT32", "UINT64", "INT8", "INT16", "INT32", "INT64", "FP16", "FP32", "FP64", "BYTES"
]
Element: TypeAlias = bool | int | float | str
_Size: TypeAlias = Annotated[StrictInt, Field(ge=0, lt=2**64)]

_EXAMPLE_INPUTS: list[Any] = [
    {"name": name, "shape": [1], "datatype": "BYTES" if isinstance(value, str) else "FP64", "data": [value]}
    for name, value in {"applicant_id": "A-17", **EXAMPLE_FEATURES}.items()
]


class _Parameters(Body):
    content_type: Literal["np", "pd", "str"] | None = Field(
        None, description="MLServer's clients name the Python type that they encoded. The tensors mean the same."
    )


class InputParameters(_Parameters):
    binary_data_size: _Size | None = Field(None, description="The tensor's bytes after the JSON, in place of `data`.")


class OutputParameters(Body):
    binary_data: StrictBool | None = None


class RequestParameters(_Parameters):
    binary_data_output: StrictBool = False
    record: StrictBool = Field(True, description="False asks a what-if, of which nothing is stored.")


class RequestInput(Body):
    name: Text
    shape: list[_Size] = Field(max_length=8, description="[rows] or [rows, 1].")
    datatype: Datatype
    parameters: InputParameters | None = None
    data: list[Any] | None = Field(None, description="A value a row. Missing is null, NaN or an empty string.")


class RequestOutput(Body):
    name: Text
    parameters: OutputParameters | None = None


class InferenceRequest(Body):
    model_config = ConfigDict(json_schema_extra={"examples": [{"inputs": _EXAMPLE_INPUTS}]})

    id: Text | None = Field(None, description="Repeated in the answer.")
    model_name: Text | None = Field(None, description="Some clients repeat the name that is in the address.")
    parameters: RequestParameters | None = None
    inputs: list[RequestInput] = Field(min_length=1, fail_fast=True)
    outputs: Annotated[list[RequestOutput], Field(max_length=100)] | None = Field(None, description="All, if absent.")


class TensorMetadata(BaseModel):
    name: str
    datatype: Datatype
    shape: list[int]
    parameters: dict[str, Element] | None = None


class ResponseOutput(TensorMetadata):
    data: list[Element | None] | None = Field(
        None, description="In row-major order, with null for NaN; absent from a binary tensor."
    )


class InferenceResponse(BaseModel):
    model_name: str
    model_version: str
    id: str | None = None
    parameters: dict[str, Element] | None = None
    outputs: list[ResponseOutput]


class ModelMetadata(BaseModel):
    name: str
    versions: list[str]
    platform: str
    inputs: list[TensorMetadata]
    outputs: list[TensorMetadata]


class ServerMetadata(BaseModel):
    name: str
    version: str
    extensions: list[str]


class ServerLive(BaseModel):
    live: bool


class ServerReady(ServerLive):
    ready: bool


class ModelReady(BaseModel):
    name: str
    ready: bool

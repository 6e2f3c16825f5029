"""From a request's bytes to applicants."""

import math
from codecs import BOM_UTF8

from pydantic import ValidationError

from whytree.service.deciding.schemas import Applicant
from whytree.service.kit.errors import Invalid, Malformed, TooLarge
from whytree.service.kit.http.validation import invalid
from whytree.service.kit.settings import Settings
from whytree.service.registry.version import Version
from whytree.service.web.inference_protocol.schemas import Element, InferenceRequest, RequestInput
from whytree.service.web.inference_protocol.tensors import bad_tensor, from_bytes, from_json

JSON_LENGTH = "Inference-Header-Content-Length"
APPLICANT_ID = "applicant_id"
_CALLERS_IDS = (APPLICANT_ID, "reference")
_LEAST_BYTES_A_VALUE = len('"":0,')


def split_body(body: bytes, json_length: int | None) -> tuple[InferenceRequest, memoryview]:
    """The request, and the binary tensors that follow it."""
    length = len(body) if json_length is None else json_length
    if length > len(body):
        detail = f"{JSON_LENGTH} is over the body's {len(body):,} bytes. Give the length of the JSON alone."
        raise Malformed("malformed_request", detail, JSON_LENGTH)
    try:
        request = InferenceRequest.model_validate_json(body[:length].removeprefix(BOM_UTF8))
    except ValidationError as error:
        raise invalid(error.errors(include_input=False, include_url=False), InferenceRequest) from None
    return request, memoryview(body)[length:]


def read_applicants(
    settings: Settings, version: Version, inputs: list[RequestInput], binary: memoryview
) -> list[Applicant]:
    """Turn the input tensors, one a feature, into applicants, one a row. Two may hold the caller's IDs."""
    rows = _count_rows(settings, inputs)
    columns = _read_columns(inputs, binary, rows)
    needed = {*(column.name for column in version.decider.sent_columns), *version.content.protected}
    ids = {name: columns.pop(name) for name in _CALLERS_IDS if name in columns and name not in needed}
    if APPLICANT_ID in columns:  # a feature too
        ids[APPLICANT_ID] = columns[APPLICANT_ID]
    applicants = []
    for row in range(rows):
        fields: dict[str, object] = {name: values[row] for name, values in ids.items() if values[row] != ""}
        fields["features"] = {name: values[row] for name, values in columns.items()}
        try:
            applicants.append(Applicant.model_validate(fields))
        except ValidationError as error:
            errors = error.errors(include_input=False, include_url=False)
            raise invalid([{**each, "loc": ("rows", row, *each["loc"])} for each in errors]) from None
    return applicants


def _count_rows(settings: Settings, inputs: list[RequestInput]) -> int:
    """The number of rows, which every input must agree on, and which must be within the limits."""
    rows = math.prod(inputs[0].shape)
    for tensor in inputs:
        if any(size != 1 for size in tensor.shape[1:]):
            raise bad_tensor(tensor, f"has the shape {tensor.shape}. Send one input a feature, as [rows] or [rows, 1].")
        if math.prod(tensor.shape) != rows:
            raise bad_tensor(tensor, f"has the shape {tensor.shape}, but {inputs[0].name!r} has {rows:,} rows.")
    if rows == 0:
        raise bad_tensor(inputs[0], "has no rows. Send at least one.")
    if rows > settings.max_batch_rows:
        detail = f"The inputs have more than the limit of {settings.max_batch_rows:,} rows. Send several requests."
        raise TooLarge("batch_too_large", detail, "inputs")
    # Each decision's record repeats every name, so a small binary body can stand for a very large batch.
    if rows * sum(len(tensor.name) + _LEAST_BYTES_A_VALUE for tensor in inputs) > settings.max_body_bytes:
        detail = f"As JSON, these rows would pass the limit of {settings.max_body_bytes:,} bytes. Send fewer at a time."
        raise TooLarge("batch_too_large", detail, "inputs")
    return rows


def _read_columns(inputs: list[RequestInput], binary: memoryview, rows: int) -> dict[str, list[Element | None]]:
    """Each input's values, from its JSON or from its share of `binary`."""
    columns: dict[str, list[Element | None]] = {}
    for tensor in inputs:
        size = tensor.parameters.binary_data_size if tensor.parameters else None
        if tensor.name in columns:
            raise bad_tensor(tensor, "is given twice. Remove one.")
        if size is None and tensor.data is not None:
            columns[tensor.name] = from_json(tensor, tensor.data, rows)
        elif size is None or tensor.data is not None:
            raise bad_tensor(tensor, "must have either data or parameters.binary_data_size.")
        elif size > len(binary):
            raise bad_tensor(tensor, f"needs {size:,} bytes, and only {len(binary):,} are left. Check {JSON_LENGTH}.")
        else:
            columns[tensor.name] = from_bytes(tensor, binary[:size], rows)
            binary = binary[size:]
    if len(binary):
        detail = f"{len(binary):,} bytes of the body belong to no input. Check each binary_data_size."
        raise Invalid("bad_tensor", detail, "inputs")
    return columns

"""A tensor's elements, to and from JSON and the binary extension's bytes (little-endian, with no padding)."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from whytree.service.kit.errors import Invalid
from whytree.service.web.inference_protocol.schemas import Datatype, Element, RequestInput

_LENGTH = struct.Struct("<I")  # precedes each element of a BYTES tensor
_NARROW = ("FP16", "FP32")
_JSON_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "BOOL": ((bool,), "true or false"),
    "BYTES": ((str,), "text"),
    "INT": ((int,), "a whole number"),
    "UINT": ((int,), "a whole number"),
    "FP": ((int, float), "a number"),
}


def bad_tensor(tensor: RequestInput, problem: str) -> Invalid:
    """The error for an input. `problem` is the rest of a sentence that begins with its name."""
    return Invalid("bad_tensor", f"Input {tensor.name!r} {problem}", f"inputs.{tensor.name}")


def from_json(tensor: RequestInput, data: list[Any], rows: int) -> list[Element | None]:
    """Check a tensor's JSON `data` against its datatype, and give a value for each row. None is missing."""
    if len(data) != rows:
        raise bad_tensor(tensor, f"has {len(data):,} elements, but its shape calls for {rows:,}.")
    elements = [each[0] if isinstance(each, list) and len(each) == 1 else each for each in data]
    types, words = _JSON_TYPES[tensor.datatype.rstrip("0123456789")]
    for row, element in enumerate(elements):
        if element is not None and type(element) not in types:
            raise bad_tensor(tensor, f"is {tensor.datatype}, so element {row} must be {words}, or null if missing.")
    if types == (int,):
        limits = np.iinfo(_dtype(tensor.datatype))
        if any(element is not None and not limits.min <= element <= limits.max for element in elements):
            raise bad_tensor(tensor, f"is {tensor.datatype}, so it must lie from {limits.min:,} to {limits.max:,}.")
    if tensor.datatype in _NARROW:
        try:
            with np.errstate(over="raise"):
                return _from_array(np.array(elements, _dtype(tensor.datatype)), tensor.datatype)
        except ArithmeticError:
            raise bad_tensor(tensor, f"holds a number that is too large for {tensor.datatype}. Send FP64.") from None
    return _nan_as_missing(elements)


def from_bytes(tensor: RequestInput, raw: memoryview, rows: int) -> list[Element | None]:
    """Read a binary tensor, and give a value for each row. None is missing."""
    if tensor.datatype == "BYTES":
        return _texts(tensor, raw, rows)
    dtype = _dtype(tensor.datatype)
    if len(raw) != rows * dtype.itemsize:
        raise bad_tensor(tensor, f"has {len(raw):,} bytes, but its shape and datatype need {rows * dtype.itemsize:,}.")
    return _from_array(np.frombuffer(raw, dtype), tensor.datatype)


def _from_array(array: np.ndarray, datatype: Datatype) -> list[Element | None]:
    elements = array.tolist()
    if datatype in _NARROW:
        # 0.1 in 32 bits widens to 0.10000000149, which is over a threshold of 0.1. Its shortest digits are what
        # the sender wrote.
        elements = [wide if wide.is_integer() else float(str(own)) for wide, own in zip(elements, array, strict=True)]
    return _nan_as_missing(elements)


def _nan_as_missing(elements: list[Any]) -> list[Element | None]:
    return [element if element == element else None for element in elements]


def to_bytes(datatype: Datatype, elements: Sequence[Element]) -> bytes:
    """Write a binary tensor."""
    if datatype != "BYTES":
        return np.array(elements, _dtype(datatype)).tobytes()
    texts = (str(element).encode() for element in elements)
    return b"".join(_LENGTH.pack(len(text)) + text for text in texts)


def _dtype(datatype: Datatype) -> np.dtype[Any]:
    return np.dtype(datatype.lower().replace("fp", "float")).newbyteorder("<")


def _texts(tensor: RequestInput, raw: memoryview, rows: int) -> list[Element | None]:
    """Read a BYTES tensor, in which each element follows its length."""
    texts: list[Element | None] = []
    end = 0
    while len(texts) < rows and end + _LENGTH.size <= len(raw):
        start = end + _LENGTH.size
        end = start + _LENGTH.unpack_from(raw, end)[0]
        try:
            texts.append(str(raw[start:end], "utf-8"))
        except UnicodeDecodeError:
            raise bad_tensor(tensor, f"must hold UTF-8 text, and element {len(texts)} does not.") from None
    if len(texts) != rows or end != len(raw):
        raise bad_tensor(tensor, f"must hold exactly {rows:,} elements, each a 4-byte length and that many bytes.")
    return texts

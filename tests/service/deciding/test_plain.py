"""The quick reader of requests agrees with pydantic, or leaves the body to it."""

import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from whytree.service.deciding.plain import PlainBatch, PlainSingle, read_plain
from whytree.service.deciding.schemas import BatchRequest, DecisionRequest
from whytree.service.examples import EXAMPLE_FEATURES
from whytree.service.kit.settings import MOST_ROWS

EDGES = [
    *(
        str(number).encode()
        for limit in (2**53, 2**63, 2**64, 10**30)
        for number in (limit - 1, limit, -limit, -limit - 1)
    ),
    *b"-0 -0.0 1.0 1e2 1E19 1e999 -1e999 1e-999 NaN Infinity 0.1234567890123456789012 01 true null [1] {}".split(),
    *(b'"%b"' % text for text in (rb"\u0000", rb"\\u0000", rb"\ud800", rb"\ud83d\ude00", b"\xff", b"\x00", b"", b"1")),
    *(
        b'"%b"' % (letter * (limit + over))
        for limit in (200, 256, 1000, 10_000)
        for over in (0, 1)
        for letter in (b"a", "甕".encode())
    ),
]
PLACES = [
    b'{"model":"m","record":%b,"rows":[{"features":{}}]}',
    b'{"model":"m","rows":[{"reference":%b,"features":{}}]}',
    b'{"model":"m","rows":[{"features":%b}]}',
    b'{"model":"m","rows":[{"features":{%b:1}}]}',
    b'{"model":"m","rows":[{"features":{"x":1,"y":2,"x":%b}}]}',
    b'{"model":%b,"rows":[{"features":{}}]}',
    b'{"model":"m","rows":%b}',
    b'{"model":"m","rows":[{"features":{}}],"other":%b}',
    b'{"model":"m","rows":[{"features":{},"model":%b}]}',
    b'{"model":"m","rows":[{"applicant_id":%b,"features":{}}]}',
    b'{"model":"m","rows":[{"features":{"x":%b}}]}',
    b'{"model":"m","rows":[{"features":{}}],"include":[%b]}',
    b'{"model":"m","features":{"x":%b}}',
    b'{"model":"m","features":{%b:1}}',
    b'{"model":"m","rows":[{"features":{"x":1}},{"features":{%b:1}}]}',
    b'{"model":"m","features":{},"applicant_id":%b}',
    b'{"model":"m","features":{},"include":%b}',
    b'{"model":"m","features":{},"other":%b}',
    b'{"model":%b,"features":{}}',
]


def is_plain(body):
    """Where it is, pydantic must take it too, and give the same values of the same types, in the same order."""
    plain, full = (PlainBatch, BatchRequest) if b'"rows"' in body else (PlainSingle, DecisionRequest)
    if (read := read_plain(body, plain)) is not None:
        assert repr(msgspec.to_builtins(read)) == repr(full.model_validate_json(body).model_dump())
    return read is not None


@pytest.mark.parametrize("place", PLACES)
def test_every_edge_in_every_place(place):
    assert sum(is_plain(place % edge) for edge in EDGES) < len(EDGES)


@given(value=st.integers(-(2**63), 2**63 - 1) | st.floats(allow_nan=False, allow_infinity=False), escaped=st.booleans())
def test_usual_requests_are_plain(value, escaped):
    row = {"applicant_id": "é-17", "features": EXAMPLE_FEATURES | {"x": value}}
    for request in ({"rows": [row]}, {"record": False, "rows": [row, row]}, row):
        assert is_plain(json.dumps({"model": "loans"} | request, ensure_ascii=escaped).encode())


def test_a_batch_has_from_one_row_to_the_most():
    found = [
        is_plain(b'{"model":"m","rows":[%b]}' % b",".join([b'{"features":{}}'] * n)) for n in (0, 1, MOST_ROWS + 1)
    ]
    assert found == [False, True, False]

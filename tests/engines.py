"""The engines that an exported model must run on: three for SQL, two for PMML and two for ONNX."""

import json
import sqlite3
import sys
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from decimal import Decimal
from multiprocessing import get_context
from pathlib import Path

import duckdb
import pandas as pd
import psycopg
import pytest

from tests import onnx_runner
from tests.processes import system_program

TYPES = {"numeric": "DOUBLE PRECISION", "categorical": "TEXT", "date": "TIMESTAMP"}


@pytest.fixture(scope="module", params=["sqlite", "duckdb", pytest.param("postgres", marks=pytest.mark.postgres)])
def engine(request):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres").new_database()
        with psycopg.connect(url, autocommit=True) as connection:
            yield psycopg.RawCursor(connection)
    else:
        with closing(sqlite3.connect(":memory:") if request.param == "sqlite" else duckdb.connect()) as connection:
            yield connection


def answers(engine, expression, columns, rows, types=TYPES):
    """The value of `expression` for each row. `columns` maps names to whytree's types."""
    definitions = ['"{}" {}'.format(name.replace('"', '""'), types[type]) for name, type in columns.items()]
    engine.execute("DROP TABLE IF EXISTS applicants")
    engine.execute(f"CREATE TABLE applicants (position INTEGER, {', '.join(definitions)})")
    marks = (
        "?" if isinstance(engine, sqlite3.Connection) else f"${n + 1}" for n in range(len(rows) * (len(rows[0]) + 1))
    )
    tuples = ", ".join(f"({', '.join(next(marks) for _ in range(len(row) + 1))})" for row in rows)
    engine.execute(f"INSERT INTO applicants VALUES {tuples}", [v for n, row in enumerate(rows) for v in (n, *row)])
    query = f"SELECT answer FROM (SELECT position, {expression} AS answer FROM applicants) AS t ORDER BY position"
    found = (answer for (answer,) in engine.execute(query).fetchall())
    return [float(answer) if isinstance(answer, Decimal) else answer for answer in found]  # such as a rate of 7.9


def onnx_answers(document, inputs):
    """Each output by name, as a list. `inputs` has each column's values, with None for missing."""
    import onnx

    onnx.checker.check_model(onnx.load_from_string(document), full_check=True)
    return onnx_runner.run(document, inputs)


@pytest.fixture(scope="module")
def old_onnx():
    """As `onnx_answers`, by the oldest onnxruntime that has the operators, which `make test` installs apart."""
    folder = Path(sys.prefix, "old-onnxruntime")
    if not (folder / "onnxruntime").is_dir():
        pytest.skip(f"needs onnxruntime 1.21 in {folder}")
    with ProcessPoolExecutor(1, get_context("spawn"), onnx_runner.prefer, [str(folder)]) as process:
        assert process.submit(onnx_runner.version).result().startswith("1.21.")
        yield lambda document, inputs: process.submit(onnx_runner.run, document, inputs).result()


def pmml_answers(document, inputs):
    """As `onnx_answers`. Rows cross as JSON, since pypmml rounds the numbers of a data frame."""
    if not system_program("java"):
        pytest.skip("needs Java")
    from pypmml import Model

    table = {"columns": list(inputs), "data": list(zip(*inputs.values(), strict=True))}
    found = json.loads(Model.fromString(document).predict(json.dumps(table)))
    return dict(zip(found["columns"], map(list, zip(*found["data"], strict=True)), strict=True))


@pytest.fixture(scope="module")
def jpmml():
    """As `pmml_answers`, by JPMML-Evaluator. Unlike pypmml, it keeps to the specification on unknown predicates."""
    if not system_program("java"):
        pytest.skip("needs Java")
    from jpmml_evaluator import make_evaluator
    from jpmml_evaluator.py4j import Py4JBackend

    def run(document, inputs):
        found = make_evaluator(document.encode(), backend).evaluateAll(pd.DataFrame(inputs, dtype=object))
        return {name: [None if pd.isna(each) else each for each in found[name].tolist()] for name in found}

    backend = Py4JBackend()
    yield run
    Py4JBackend.destroyGateway()

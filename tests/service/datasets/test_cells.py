"""Reading a column in bulk gives what reading each cell gives."""

import random
from contextlib import suppress
from datetime import datetime, timedelta

import numpy as np
import pytest

from whytree.core.schema.columns import Column
from whytree.core.schema.reading import Reading
from whytree.service.datasets.formats.staging import CellSql, Intake, write_cells
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.cells import UnreadableCell
from whytree.service.datasets.storage.engine import open_engine
from whytree.service.kit.settings import Settings


def spellings(unit):
    rng = random.Random(0)
    for _ in range(100):
        amount = rng.uniform(-1, 1) * 10 ** rng.randrange(10)
        for form in ("{:.0f}", "{:+.3f}", "{:,.0f}", "{:,.2f}", "{!r}"):
            for number in (form.format(amount), form.format(amount).translate(str.maketrans(",.", ".,"))):
                yield from (number, f"{number}{unit}", f"{number} {unit}", f"{unit}{number}")
        moment = datetime(1940, 1, 1) + timedelta(seconds=rng.uniform(0, 3e9))
        yield from (str(moment), moment.isoformat(timespec="seconds"), str(moment.date()))


@pytest.mark.parametrize(
    "reading",
    [
        Reading(type="date"),
        Reading(type="numeric", missing_values=("1", "n/a")),
        Reading(type="numeric", unit="%"),
        Reading(type="numeric", unit="%", as_shares=True),
        Reading(type="numeric", unit="%", bare_shares=True),
        Reading(type="numeric", unit="$", grouped=True),
        Reading(type="numeric", decimal=",", unit="€"),
        Reading(type="numeric", decimal=",", unit="kr.", grouped=True),
    ],
)
def test_bulk_and_single_readings_agree(reading, tmp_path):
    texts, expected = list(spellings(reading.unit or "")), {}
    for text in texts:
        with suppress(ValueError):
            expected[text] = Column("", reading.type).encode(reading.read(text))
    refused = [text for text in texts if text not in expected][:12]
    assert len(expected) >= 300
    with open_engine(Settings(), tmp_path) as engine:
        engine.run("CREATE TABLE texts AS SELECT unnest($1) AS text", [*expected, *refused])
        cells = write_cells(Intake(engine, UploadOptions(), Settings()), "texts", [CellSql("text")])
        np.testing.assert_array_equal(cells.encoded(0, reading, rows=range(len(expected))), list(expected.values()))
        for row in range(len(expected), cells.rows):
            with pytest.raises(UnreadableCell):
                cells.encoded(0, reading, rows=range(row, row + 1))

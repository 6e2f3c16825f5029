"""A regular file goes through DuckDB, and any other through Python. Both must keep the same rows."""

import random

import pytest

from whytree.service.datasets.formats import delimited
from whytree.service.datasets.formats.staging import Intake
from whytree.service.datasets.schemas import UploadOptions
from whytree.service.datasets.storage.engine import open_engine
from whytree.service.kit.settings import Settings

NAMES = ["id", "region", "amount", "status"]
ODD_CELLS = ["Subtotal", "Total ", "\u00a0TOTAL:", "North Total", "# a note", "Second quarter", "104950", "\t", "x"]


def table(odd_row):
    """Sixty loans with one more row among them, too far from the end to be a footer."""
    rows = [[str(n), "North" if n % 3 else "South", str(900 + n), "good" if n % 4 else "bad"] for n in range(60)]
    return "".join(",".join(row) + "\n" for row in [NAMES, *rows[:5], odd_row, *rows[5:]])


@pytest.fixture
def rows_of(tmp_path):
    path, settings = tmp_path / "file", Settings()

    def read(content):
        path.write_text(content, encoding="utf-8")
        staged = delimited.stage_delimited(Intake(engine, UploadOptions(), settings), path)
        rows = staged.cells.raw(list(range(staged.width)), range(staged.cells.rows))
        return [[(cell.strip() or None) if isinstance(cell, str) else cell for cell in row] for row in rows]

    with open_engine(settings, tmp_path) as engine:
        yield read


def odd_rows():
    rng = random.Random(0)
    yield from ([f"{name}{padding}" for name in NAMES] for padding in ("", " ", "\t"))
    for at in range(len(NAMES)):
        for cell in ODD_CELLS:
            yield [""] * at + [cell] + [rng.choice(["", "", "104950", *ODD_CELLS[-2:]]) for _ in NAMES[at + 1 :]]
    for _ in range(30):
        yield [rng.choice(["", rng.choice(ODD_CELLS)]) for _ in NAMES]


def test_both_parsers_keep_the_same_rows(rows_of, monkeypatch):
    as_chosen = [rows_of(table(row)) for row in odd_rows()]
    monkeypatch.setattr(delimited, "_stage_regular", lambda *_: None)
    for row, kept in zip(odd_rows(), as_chosen, strict=True):
        assert kept == rows_of(table(row)), row
    assert {len(kept) for kept in as_chosen} == {60, 61}


@pytest.mark.parametrize(
    ("row", "is_data"),
    [
        (",Subtotal,104950,", False),
        (",Sum,104950,", False),
        (",North Total,104950,", False),
        ("Sub total:,,104950,", False),
        ("61,Total,950,good", True),
        (",Total Logistics,950,good", True),
    ],
)
def test_a_subtotal_is_left_out_wherever_its_label_stands(rows_of, row, is_data):
    assert len(rows_of(table(row.split(",")))) == 60 + is_data

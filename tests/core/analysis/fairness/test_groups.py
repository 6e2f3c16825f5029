import numpy as np
import pytest

from whytree.core.analysis.fairness.groups import group_anyhow, group_rows, intersect
from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Column

AGE, BORN = Column("age"), Column("born", "date")


def labels_by_row(grouping):
    return [grouping.labels[at] for at in grouping.positions]


def test_a_band_includes_its_start():
    grouping = group_rows(AGE, np.array([24.9, 25, 61, 62, np.nan]), [25, 62])
    assert labels_by_row(grouping) == ["under 25", "25 to under 62", "25 to under 62", "62 and over", "(missing)"]


def test_dates_are_banded_by_dates():
    values = np.array([BORN.encode("1962-12-31"), BORN.encode("1963-01-01")])
    assert labels_by_row(group_rows(BORN, values, ["1963-01-01"])) == ["before 1963-01-01", "1963-01-01 and later"]


def test_a_few_numbers_need_no_bands_and_many_do():
    assert group_rows(Column("SEX"), np.array([2.0, 1.0])).labels == ("1", "2")
    with pytest.raises(InputError, match=r'"bands": \{"age"'):
        group_rows(AGE, np.arange(50.0))


@pytest.mark.parametrize(
    ("column", "bands"),
    [
        (AGE, []),
        (AGE, [62, 25]),
        (AGE, [25, 25]),
        (AGE, ["old"]),
        (AGE, [10**400]),
        (BORN, [1963]),
        (BORN, ["last year"]),
        (BORN, ["1963-01-01T00:00:00Z"]),
        (Column("sex", "categorical", ("f",)), [1]),
    ],
)
def test_bad_bands_are_refused(column, bands):
    with pytest.raises(InputError) as caught:
        group_rows(column, np.zeros(3), bands)
    assert caught.value.field == f"bands.{column.name}"


def test_a_category_named_like_the_missing_group_stays_apart():
    grouping = group_rows(Column("g", "categorical", ("(missing)",)), np.array([0, np.nan]))
    assert grouping.labels == ("(missing)", "((missing))")


def test_an_intersection_has_the_combinations_that_occur():
    sex = group_rows(Column("sex", "categorical", ("f", "m")), np.array([0, 1, 1, np.nan]))
    both = intersect([sex, group_rows(AGE, np.array([20.0, 20, 70, 70]), [62])])
    assert labels_by_row(both) == ["f & under 62", "m & under 62", "m & 62 and over", "(missing) & 62 and over"]
    assert (both.name, both.missing.tolist()) == ("sex & age", [False, False, False, True])


def test_training_groups_any_attribute_without_being_told_how():
    assert group_anyhow(AGE, np.arange(100.0)).sizes().tolist() == [25] * 4
    zips = group_anyhow(Column("zip", "categorical", tuple(map(str, range(500)))), np.arange(1000.0) % 500)
    assert (len(zips.labels), zips.labels[-1], zips.sizes()[-1]) == (20, "(other)", 962)

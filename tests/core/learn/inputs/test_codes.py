import numpy as np
import pytest

from tests.synthetic import BUREAU_CODES, bureau_file
from whytree.core.learn.inputs.finding_codes import find_codes

RNG = np.random.default_rng(0)


def mixed(amounts, *codes):
    return np.concatenate([amounts, np.repeat(codes, 60), [np.nan]])


def test_a_bureau_file_has_its_codes_found_and_no_others():
    numbers = bureau_file().select_dtypes("number")
    found = {name: find_codes(cells.to_numpy(float)) for name, cells in numbers.items()}
    assert {name: codes for name, codes in found.items() if codes} == BUREAU_CODES


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        (mixed(RNG.integers(0, 28, 200), *[999] * 80), (999,)),
        (mixed(RNG.integers(300, 850, 2000), 9999), (9999,)),
        (mixed(RNG.integers(0, 80, 2000), -7, 999), (-7, 999)),
        (mixed(RNG.random(2000), -1), (-1,)),
        (mixed(RNG.integers(0, 90, 2000) * 100, -9), (-9,)),  # nearer to 0 than one amount is to the next
        (mixed(RNG.integers(0, 9, 2000) * 10, -10), ()),
        (mixed(RNG.integers(0, 9, 2000), -2, -1), ()),  # they run on into 0
        (mixed(RNG.integers(300, 850, 2000), 0), ()),
        (mixed(RNG.integers(0, 100, 2000), 100), ()),  # a cap
        (np.append(RNG.integers(0, 20, 2000), 999.0), ()),  # one outlier
        (RNG.choice([36.0, 60.0], 2000), ()),
        (RNG.lognormal(5, 2, 2000).round(), ()),
        (mixed(RNG.integers(0, 80, 300), *range(-8, 0)), tuple(range(-8, 0))),  # far commoner than 0, 1 and 2
        (mixed(RNG.integers(0, 5000, 2000), *range(999_970, 1_000_000)), tuple(range(999_970, 1_000_000))),
        (mixed(RNG.random(2000) * 100, -999.99, 9999.99), (-999.99, 9999.99)),
        (mixed(RNG.lognormal(8, 1, 2000).round(2), 9999.99), (9999.99,)),  # amounts lie beyond it
        (mixed(RNG.integers(300, 851, 2000), -9999, 999), (-9999, 999)),
        (np.append(RNG.poisson(1, 5000), [96.0, 98, 98, 98, 98, 98]), (96, 98)),
        (mixed(RNG.random(2000), -1.5, -0.5), (-1.5, -0.5)),
        (RNG.normal(0, 8, 5000).round(), ()),
        (RNG.normal(20, 12, 5000).round(), ()),
        (mixed(RNG.integers(30, 81, 2000), 90, 95, 97), ()),  # loans to value
        (RNG.choice([199.0, 299, 499, 699, 999], 2000), ()),  # prices
        (np.minimum(RNG.lognormal(11, 0.5, 2000).round(), 99999), ()),
        (np.full(50, np.nan), ()),
    ],
)
def test_codes_are_repeated_values_beyond_a_gap(values, codes):
    assert find_codes(values) == codes


@pytest.mark.parametrize(
    ("name", "values", "codes"),
    [
        ("bureau_score", mixed(RNG.integers(300, 851, 2000), 0, 999), (0, 999)),
        ("FICO", mixed(RNG.integers(300, 851, 2000), -1, 0), (-1, 0)),
        ("score", mixed(RNG.integers(1, 100, 2000), 0), ()),
        ("income", mixed(RNG.integers(3000, 8500, 2000), 0), ()),
        ("months_since_late", mixed(RNG.integers(0, 9, 2000), -2, -1), (-2, -1)),
        ("change_since_may", mixed(RNG.integers(0, 9, 2000), -2, -1), ()),
    ],
)
def test_a_name_settles_whether_zero_or_a_small_negative_is_a_code(name, values, codes):
    assert find_codes(values, name) == codes

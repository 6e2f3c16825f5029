import numpy as np
import pytest

from tests.synthetic import BUREAU_CODES, bureau_file
from whytree.core.learn.inputs.codes import find_codes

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
        (np.full(50, np.nan), ()),
    ],
)
def test_codes_are_repeated_values_beyond_a_gap(values, codes):
    assert find_codes(values) == codes

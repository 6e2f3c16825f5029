import pytest

from whytree.core.kit.feedback import InputError
from whytree.core.schema.label_map import LabelMap
from whytree.core.schema.reading import Reading

STATUS = Reading(type="categorical", labels=("Current", "Fully Paid", "Late"), missing_values=("n/a",))


def test_a_value_is_matched_as_a_cell_is_read_even_if_the_file_lacks_it():
    labels = LabelMap({"good": [" fully  PAID"], "bad": ["Late", "Default"], "ignore": ["Current", "n/a"]}, STATUS)
    assert labels.classes == ("bad", "good")
    outcomes = ["Fully Paid", "DEFAULT ", "current", "Good", "ignore", "Sold", None]
    assert list(map(labels.meaning, outcomes)) == ["good", "bad", "ignore", "good", None, None, None]
    assert labels.listed_under("good") is None


def test_numbers_match_by_value_and_words_may_stand_among_them():
    labels = LabelMap({"good": ["0", 1.0], "bad": [3, "RA"]}, Reading(type="numeric"))
    assert list(map(labels.meaning, [0.0, "1", "3.0", "ra", "bad", 2])) == ["good", "good", "bad", "bad", "bad", None]


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({"good": ["Fully Paid"], "ignore": ["Late"]}, "at least two classes"),
        ({"good": ["Late"], "bad": ["LATE"]}, "under both 'good' and 'bad'"),
        ({"good": ["Fully Paid"], "bad": ["n/a"]}, "read as missing"),
        ({"good": ["Fully Paid"], "bad": ["Late"], "Ignore": ["Current"]}, "write 'ignore'"),
        ({"good": ["Fully Paid"], "": ["Late"]}, "cannot name a class"),
        ({"good": ["Fully Paid"], "Good": ["Late"]}, "another spelling"),
        ({"current": ["Fully Paid"], "bad": ["Late"], "ignore": ["Current"]}, "two meanings"),
    ],
)
def test_labels_that_leave_a_meaning_in_doubt_are_refused(labels, words):
    with pytest.raises(InputError, match=words):
        LabelMap(labels, STATUS)

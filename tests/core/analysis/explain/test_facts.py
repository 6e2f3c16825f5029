"""A sentence that is worded once, with a gap, reads as one that is worded afresh."""

import pytest

from whytree.core.analysis.explain.advice import ColumnWords
from whytree.core.analysis.explain.facts import Facts
from whytree.core.analysis.explain.phrases import Phrases
from whytree.core.analysis.explain.plain_phrases import PlainPhrases
from whytree.core.analysis.explain.wording import Wording
from whytree.core.models.regions import Interval
from whytree.core.schema.columns import Column

COLUMNS = [
    Column("x1", whole=True, low=0, high=9000, codes=(-7.0,)),
    Column("x1", whole=True, low=1990, high=2020),
    Column("x1", low=0, high=9000, codes=(-7.0,)),
]
VALUES = [None, -7, 0, 1, 2, 2.0, 2.5, 17.299999999999997, 999, 2015, 9000, 2**53, 2**60]
WORDINGS = [Wording(), Wording(thousands_separator=".", decimal_mark=","), Wording(compared="{phrase}")]


@pytest.mark.parametrize("wording", WORDINGS)
def test_a_prepared_fact_is_the_one_that_phrases_give(wording):
    words = [ColumnWords("x 1", decimals=2, codes=[999.0]), ColumnWords("x 1", kind="flag")]
    for phrases in [Phrases(wording, {}), *(PlainPhrases(wording, {}, {"x1": each}) for each in words)]:
        for column in COLUMNS:
            for interval in (None, Interval(), Interval(high=2.5), Interval(0.5), Interval(0.5, 2015.5)):
                facts = Facts(phrases, column, interval)
                assert list(map(facts.of, VALUES)) == [phrases.fact(column, value, interval) for value in VALUES]

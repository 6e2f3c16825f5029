"""What each spelling means under each format of the reading rules.

Recorded decisions replay through these rules. Never change a value here: add a format, and a column for it.
"""

from dataclasses import replace

import pytest

from whytree.core.schema.reading import FORMAT_VERSION, Reading

REFUSED = ValueError
PLAIN = Reading(type="numeric", missing_values=("n/a", "999"))
DOLLARS = Reading(type="numeric", decimal=".", grouped=True, unit="$")
EUROS = Reading(type="numeric", decimal=",", grouped=True, unit="€")
PERCENT = Reading(type="numeric", unit="%")
DATES = Reading(type="date", missing_values=("9999-12-31",))
DAY_FIRST = Reading(type="date", date_order="dmy", first_year=1940)
COMPACT = Reading(type="date", date_format="%Y%m%d")
HOMES = Reading(type="categorical", labels=("1.50", "2", "Own home", "Rent", "Zürich"), missing_values=("?",))
CASED = Reading(type="categorical", labels=("A", "a"), match_case=True)
TRUTHS = Reading(type="categorical", labels=("false", "true"))
FLAGS = Reading(type="categorical", labels=("0", "1"))
CODES = Reading(type="categorical", labels=("007", "02134", "07"))

IN_EVERY_FORMAT = {
    PLAIN: [
        *[(2, 2), (2.0, 2), ("2", 2), (" 2.50 ", 2.5), ("007", 7), ("1e-05", 1e-05), ("1E2", 100), ("+.5", 0.5)],
        *[("(45)", -45), ("45-", -45), ("−3", -3), ("5.", 5), (2**53 + 2, 9007199254740994.0)],
        *[(None, None), ("", None), ("\u200b", None), ("n/a", None), (999, None), ("999.0", None)],
        *[(each, REFUSED) for each in ("N/A", "1,200", "1,5", "5%", "$5", "1_000", "inf", "1e999", True, "true")],
    ],
    DOLLARS: [
        *[("$1,200.50", 1200.5), ("-$5", -5), ("($7.25)", -7.25), ("$ -", 0), ("12,34,567", 1234567)],
        *[("1'200", 1200), ("1 200", 1200), ("1.200", 1.2), ("5 €", REFUSED), ("1,20", REFUSED)],
    ],
    EUROS: [("1.200,50 €", 1200.5), ("1.200", 1200), ("2.5", 2.5), ("2,500", 2.5), (1.2, 1.2), ("5 EUR", REFUSED)],
    PERCENT: [("13.5%", 13.5), ("13.5 %", 13.5), ("13.5", 13.5), (0.135, 0.135), ("(2%)", -2)],
    DATES: [
        *[(each, "2024-01-31") for each in ("2024-01-31", "2024/1/31", "31JAN2024", "Jan 31, 2024", "31-Jan-24")],
        *[("2024-01-31T23:30:00-02:00", "2024-02-01T01:30:00"), ("2024-01-31 1:05:09.9 PM", "2024-01-31T13:05:09")],
        *[("Dec-2011", "2011-12-01"), ("Jan-68", "2068-01-01"), ("Jan-69", "1969-01-01"), ("2024-03", "2024-03-01")],
        *[("9999-12-31", None), ("01/02/2024", REFUSED), ("2023-02-29", REFUSED), (20240131, REFUSED)],
    ],
    DAY_FIRST: [("01/02/2024", "2024-02-01"), ("01.02.46", "1946-02-01"), ("1/31/2024", REFUSED)],
    COMPACT: [(20240131, "2024-01-31"), ("20240131", "2024-01-31"), ("2024-01-31", "2024-01-31")],
    HOMES: [
        *[(" RENT ", "Rent"), ("own   HOME", "Own home"), ("Zu\u0308rich", "Zürich"), ("Boat", "Boat"), ("?", None)],
        *[(1.5, "1.50"), (2.0, "2"), ("2.00", "2"), (3, "3"), (True, "true"), ("NA", "NA")],
    ],
    CASED: [("A", "A"), (" a", "a")],
    TRUTHS: [(True, "true"), ("FALSE", "false"), (2, "2"), ("yes", "yes")],
    CODES: [("007", "007"), (7, "7")],
}
BY_FORMAT = [
    # reading, spelling, its value in format 1, in format 2, in format 3
    (TRUTHS, 0, "0", "false", "false"),
    (TRUTHS, "1.0", "1", "true", "true"),
    (FLAGS, False, "false", "0", "0"),
    (FLAGS, "TRUE", "TRUE", "1", "1"),
    (CODES, 2134, "2134", "02134", "02134"),
    (HOMES, "02", "02", "2", "2"),
    (HOMES, "rent.", "rent.", "rent.", "Rent"),
    (HOMES, "ＲＥＮＴ", "ＲＥＮＴ", "ＲＥＮＴ", "Rent"),
    (CASED, "a.", "a.", "a.", "a."),
]
SHARES = replace(PERCENT, as_shares=True, bare_shares=True)
SINCE_FORMAT_2 = {
    SHARES: [("13.5%", 0.135), ("7%", 0.07), (0.135, 0.135), ("0.135", 0.135)],
    replace(PERCENT, bare_shares=True): [(0.07, 7), (0.135, 13.5), ("13.5%", 13.5), (1e308, REFUSED)],
    replace(PLAIN, zero_one=True): [(False, 0), (True, 1), ("TRUE", 1), (2, 2), ("yes", REFUSED)],
}
SINCE_FORMAT_3 = {
    replace(DATES, date_format="excel"): [(45292, "2024-01-01"), ("45292,75", "2024-01-01T18:00:00"), (0, REFUSED)],
    replace(DATES, date_format="excel1904"): [(43830, "2024-01-01"), (20240101, REFUSED)],
    replace(DATES, date_format="sas"): [(23376, "2024-01-01"), (-1, "1959-12-31"), ("2024-01-31", "2024-01-31")],
    replace(DATES, date_format="stata"): [(23376, "2024-01-01")],
    replace(DATES, date_format="sas_seconds"): [(86401, "1960-01-02T00:00:01")],
    replace(DATES, date_format="years"): [(2021, "2021-01-01"), ("2021.0", "2021-01-01"), (2021.5, REFUSED)],
    replace(DATES, date_format="unix"): [(1704067200, "2024-01-01")],
    replace(DATES, date_format="resaved_months"): [("1-Nov", "2001-11-01"), ("Jan-85", "1985-01-01")],
}


def value_of(reading, spelling, format):
    try:
        return replace(reading, format_version=format).read(spelling)
    except ValueError:
        return REFUSED


@pytest.mark.parametrize("format", range(1, FORMAT_VERSION + 1))
def test_each_spelling_keeps_its_value(format):
    tables = [IN_EVERY_FORMAT, *[SINCE_FORMAT_2] * (format >= 2), *[SINCE_FORMAT_3] * (format >= 3)]
    cases = [(reading, *case) for table in tables for reading, own in table.items() for case in own]
    cases += [(reading, spelling, values[format - 1]) for reading, spelling, *values in BY_FORMAT]
    for reading, spelling, value in cases:
        assert repr(value_of(reading, spelling, format)) == repr(value), (reading, spelling)

"""Columns' names as words, and what advice takes them to be about."""

import pytest

from whytree.core.learn.inputs.column_words import column_words
from whytree.core.schema.columns import Column
from whytree.core.schema.expectations import expected_sign, is_bad_record
from whytree.core.schema.spelling import spelled_out
from whytree.core.schema.topics import names_circumstance, names_credit_held, names_request, names_time_served


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("NumBank2NatlTradesWHighUtilization", "number of bank or national accounts with high utilization"),
        ("MSinceMostRecentDelq", "months since most recent delinquency"),
        ("NumberOfTime30-59DaysPastDueNotWorse", "number of times 30 to 59 days past due"),
        ("annual_inc", "annual income"),
        ("addr_state", "state of residence"),
        ("DEBTINC", "debt-to-income ratio"),
        ("LOANAMOUNT", "loan amount"),
        ("inq_last_6mths", "inquiries in the last 6 months"),
        ("hours.per.week", "hours per week"),
        ("fico_score", "FICO score"),
        ("ApprovalFY", "approval FY"),
        ("AMT_INCOME_TOTAL", "total income"),
        ("loan_amount_000s", "loan amount in thousands"),
        ("no_of_dependents", "number of dependents"),
        ("no_checking_account", "no checking account"),
        ("días_sin_pago", "días sin pago"),
        *((name, name) for name in ("percentage", "Annual Income ($)", "X12", "age<25", "年収", "_")),
    ],
)
def test_a_name_becomes_words(name, words):
    assert spelled_out(name) == words


def test_counts_and_series_read_well_and_no_two_columns_sound_alike():
    names = ["late_payments", "savings", "PAY_AMT1", "PAY_AMT2", "var_1", "var_2", "dti", "debt_to_income"]
    words = column_words([Column(name, whole=True, low=0, high=50) for name in names], {})
    assert [(each.name, each.series) for each in words.values()] == [
        ("number of late payments", None),
        ("amount of savings", None),
        ("payment amount in period 1", "payment amount"),
        ("payment amount in period 2", "payment amount"),
        ("var 1", None),
        ("var 2", None),
        ("dti", None),
        ("debt_to_income", None),
    ]


@pytest.mark.parametrize(
    ("is_about", "names", "others"),
    [
        (
            names_request,
            "loan_amnt term LOAN AMT_CREDIT months_loan_duration AppliedAmount Laufzeit_Monate importe_del_préstamo",
            "long_term_debt LIMIT_BAL BILL_AMT1 EmploymentDuration AmountOfPreviousLoansBeforeLoan loan_to_value",
        ),
        (names_time_served, "emp_length YOJ CLAGE DAYS_EMPLOYED", "months_since_late loan_duration job"),
        (names_circumstance, "NumberOfDependents sub_grade int_rate zip_code EDUCATION", "income inquiries_last_year"),
        (names_credit_held, "NumberRealEstateLoansOrLines NumSatisfactoryTrades LIMIT_BAL open_acc", "PAY_AMT1 income"),
        (is_bad_record, "critical delayed in_arrears Verzug", "repaid never_late no_defaults"),
        (
            lambda name: expected_sign(name) < 0,
            "revol_util DEBTINC pub_rec",
            "mths_since_last_delinq annual_inc open_acc",
        ),
    ],
)
def test_what_a_name_is_about(is_about, names, others):
    assert [name for name in f"{names} {others}".split() if is_about(name)] == names.split()

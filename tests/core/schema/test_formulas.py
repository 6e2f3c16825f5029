"""Formulas: what they give, against Python's own arithmetic, and what a mistake in one is told."""

import math
import random

import numpy as np
import pytest

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Column
from whytree.core.schema.derivation import Derivation
from whytree.core.schema.formulas import Formula, check_formulas

TYPES = dict.fromkeys(["loan", "income", "class", "Höhe des Kredits", "a`b"], "numeric")
TYPES |= {"opened": "date", "applied": "date", "home": "categorical"}


def worked_out(text, codes=None, **values):
    """One formula's value, which must be the same for a single row and in a batch."""
    columns = [*(Column(name, TYPES[name]) for name in values), Column("result")]
    formulas = {"result": Formula(text, codes or {})}
    check_formulas(formulas, TYPES)
    derivation = Derivation(columns, formulas)
    single = derivation.from_sent(list(values.values()))[-1]
    assert derivation.all_from_sent([[value] for value in values.values()])[-1] == [single]
    return single


def random_formula(rng, depth):
    if depth == 0 or rng.random() < 0.2:
        return rng.choice(["loan", "income", "loan", "12", "0.1", "2.5e3", "income"])
    left, right = random_formula(rng, depth - 1), random_formula(rng, depth - 1)
    form = rng.choice(
        ["{} + {}", "{} - {}", "{} * {}", "{}/{}", "({} - {})", "-({} + {})", "min({}, {})", "max({}, {})"]
    )
    return form.format(left, right)


def test_a_formula_gives_what_python_gives():
    rng = random.Random(0)
    outcomes = set()
    for _ in range(600):
        text = f"loan + {random_formula(rng, 4)}"
        values = {name: rng.choice([0.0, 1.0, -3.0, rng.uniform(0, 1e5)]) for name in ("loan", "income")}
        try:
            expected = eval(text.replace("12", "12.0"), dict(values))
        except ZeroDivisionError:
            expected = None
        outcomes.add(expected is None)
        assert worked_out(text, **values) == expected, text
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("text", "values", "expected"),
    [
        ("loan / income", {"loan": 14_400, "income": 36_000}, 0.4),
        ("loan / income", {"loan": 1, "income": None}, None),
        ("min(loan / income, 1)", {"loan": 1, "income": 0}, None),
        ("max(0, income)", {"income": None}, None),
        ("loan * income", {"loan": 1e200, "income": 1e200}, None),
        ("MAX(loan, 3, income)", {"loan": 1, "income": 2}, 3),
        ("\n  `Höhe des Kredits` *class-`a``b`", {"Höhe des Kredits": 5, "class": 2, "a`b": 1}, 9),
        ("applied - opened", {"applied": "2024-03-01", "opened": "2024-02-01"}, 29),
        ("max(applied, opened) - opened", {"applied": "2024-03-01T12:00:00", "opened": "2024-03-01"}, 0.5),
    ],
)
def test_worked_examples(text, values, expected):
    assert worked_out(text, **values) == expected


def test_a_special_code_is_no_amount():
    assert worked_out("loan / income", {"income": (-9.0,)}, loan=18, income=-9) is None
    assert worked_out("loan / income", {"income": (-9.0,)}, loan=18, income=9) == 2


def test_a_field_may_use_another_whatever_their_order():
    formulas = {"burden": Formula("payment / income"), "payment": Formula("loan / 12")}
    derivation = Derivation([Column(name) for name in ("burden", "loan", "payment", "income")], formulas)
    assert derivation.from_sent([2400, 1000]) == [0.2, 2400, 200, 1000]
    X = np.array([[math.nan, 1200, math.nan, 400]])
    derivation.rework_all(X)
    assert X.tolist() == [[0.25, 1200, 100, 400]]


@pytest.mark.parametrize(
    ("text", "character", "words"),
    [
        ("", 1, "empty"),
        ("loan / incom", 8, "Did you mean 'income'"),
        ("loan / home", 8, "categories"),
        ("loan income", 6, "backquotes"),
        ("loan.total / 2", 5, "backquotes"),
        ("`Höhe des Kredits` / x", 22, "no column 'x'"),
        ("`loan / 2", 1, "never closed"),
        ("loan /", 6, "must follow"),
        ("loan ** 2", 7, "must come before"),
        ("loan // 2", 7, "must come before"),
        ("loan % 2", 6, "no meaning"),
        ("loan > 2", 6, "no meaning"),
        ("(loan / 2", 1, "never closed"),
        ("loan) + (2", 5, "closes none"),
        ("loan, income", 5, "comma"),
        ("min(loan, 1,000)", 12, "no separators"),
        ("loan * 0,5", 9, "decimal point"),
        ("min(loan)", 1, "two values"),
        ("2 * log(loan)", 5, "only functions"),
        ("2(loan)", 2, "operator is missing"),
        ("(loan + 1)(2)", 11, "operator is missing"),
        ("__import__('os')", 12, "no meaning"),
        ("loan * 1e999", 8, "too large"),
        ("loan / 0", 6, "divides by zero"),
        ("1 + 2", 1, "no column"),
        ("applied + 30", 9, "subtracted"),
        ("loan - opened", 6, "subtracted"),
        ("min(applied, opened)", 1, "must give a number"),
        ("loan + result", 8, "from itself"),
        ("(" * 11 + "loan" + ")" * 11, 11, "nested 10 deep"),
        ("loan" + "+1" * 101, 205, "100 operations"),
        ("-" * 500 + "loan", 101, "100 operations"),
        ("loan" + " " * 1000, 1001, "1,000 characters"),
    ],
)
def test_a_mistake_is_pointed_at(text, character, words):
    with pytest.raises(InputError) as caught:
        check_formulas({"result": Formula(text)}, TYPES)
    assert caught.value.field == "derived.result"
    assert str(caught.value).startswith(f"derived.result, character {character:,}")
    assert words in str(caught.value)


def test_no_text_gets_any_other_error():
    rng = random.Random(1)
    pieces = ["loan", "min", "opened", "1", ".", "e", "`", " ", ",", "(", ")", "(", ")", "+", "-", "*", "/", "é", "\0"]
    accepted = 0
    for _ in range(5000):
        try:
            check_formulas({"result": Formula("".join(rng.choices(pieces, k=rng.randint(1, 7))))}, TYPES)
            accepted += 1
        except InputError:
            pass
    assert accepted > 20


def test_fields_that_use_each_other_cannot_multiply_past_the_limit():
    formulas = {"f0": Formula("loan + 1")} | {f"f{at}": Formula(f"f{at - 1} * f{at - 1}") for at in range(1, 9)}
    with pytest.raises(InputError, match=r"derived\.f6.*100 operations"):
        check_formulas(formulas, TYPES)
    with pytest.raises(InputError, match="in its turn"):
        check_formulas({"one": Formula("two + 1"), "two": Formula("one + loan")}, TYPES)

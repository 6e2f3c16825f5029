"""How a client would check an operator and its operand against a value."""

import operator

_TESTS = {
    "<=": operator.le,
    ">": operator.gt,
    "between": lambda value, bounds: bounds[0] < value <= bounds[1],
    "in": lambda value, listed: value in listed,
    "not_in": lambda value, listed: value not in listed,
    "is_present": lambda value, _: True,
    "is_missing": lambda value, _: False,
}


def passes(test, value):
    """For a value that is present. ISO dates compare as text."""
    return _TESTS[test.operator](value, test.operand)

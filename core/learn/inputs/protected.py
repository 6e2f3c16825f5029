"""Telling from its values that a column holds a protected attribute.

Its categories may say so, or it may all but determine a column that is protected. `schema.names` goes by its name.
"""

from collections.abc import Iterable

import numpy as np

from whytree.core.analysis.fairness.groups import Grouping
from whytree.core.kit.arrays import Floats, Ints
from whytree.core.schema.columns import Column
from whytree.core.schema.names import says, without_accents
from whytree.core.schema.unstated import is_unstated

ALL_BUT_DETERMINES = 0.85
_BANDS = 100
_BAND_ROWS = 10
_LEAST_MISTAKES = 20  # with fewer to avoid, a column can avoid them all by chance

# Categories say an attribute if some category matches each of its two patterns.
_SAID_BY_CATEGORIES = {
    "sex": (
        r"male|m[ae]n|mr|mann|mae?nnlich|herr|hombre|varon|masculin[oe]?|homme|monsieur|uomo|maschio|maschile|homem"
        r"|mezczyzna",
        r"female|wom[ae]n|mrs|frau|weiblich|mujer|fem[ei]nin[oe]?|femme|madame|donna|femmina|femminile|mulher|vrouw"
        r"|kobieta|kvinn[ae]|kvinde",
    ),
    "marital status": (
        r"married|verheiratet|casad[oa]|mariee?|coniugat[oa]|sposat[oa]|gehuwd",
        r"single|unmarried|divorced|widow(ed)?|ledig|geschieden|soltei?r[oa]|divorciad[oa]|celibataire|celibe|nubile"
        r"|ongehuwd",
    ),
    "race": (
        r"white(?! collar)|caucasian|blanc[oa]|branc[oa]",
        r"african american|asian|hispanic|american indian|afrodescendiente|indigena|mestiz[oa]|pard[oa]",
    ),
    "religion": (
        r"christian|catholic|katholisch|catolic[oa]|cattolic[oa]|catholique",
        r"muslim\w*|islam|jewish|hindu|protestante?|evangelisch|evangelic[oa]|musulman[eoa]?",
    ),
}
_BARE_LABELS = {"sex": [{"m", "f"}], "race": [{"white", "black"}]}
# The sexes in German, Spanish, French, Dutch and Polish, but also monthly and weekly, or high and medium.
_DOUBTFUL_LETTERS = [{"m", "w"}, {"m", "w", "d"}, {"h", "m"}, {"h", "f"}, {"m", "v"}, {"k", "m"}]
_NOT_OF_A_PERSON = r"freq(uency)?|period|interval|pay(ment)?|risk|level|grade|rating|card|product|type|unit|term"


def attribute_in_categories(name: str, categories: Iterable[str]) -> str | None:
    """The attribute that a column's categories say, as "HOMBRE" and "MUJER" say sex, if they say one."""
    stated = [category for category in categories if not is_unstated(category)]
    for attribute, patterns in _SAID_BY_CATEGORIES.items():
        if all(any(says(category, pattern) for category in stated) for pattern in patterns):
            return attribute
    bare = {without_accents(category).lower() for category in stated} - {"u", "x", "o", "other"}
    if bare in _DOUBTFUL_LETTERS and not says(name, _NOT_OF_A_PERSON):
        return "sex"
    return next((attribute for attribute, labels in _BARE_LABELS.items() if bare in labels), None)


def categories_say_sex(categories: Iterable[str]) -> bool:
    """Whether categories name the sexes, as "female" and "single male" do, or a bare F and M."""
    return attribute_in_categories("", categories) == "sex"


def determination(column: Column, values: Floats, attribute: Grouping) -> float:
    """The share of wrong guesses at a row's group that knowing its value avoids: Goodman and Kruskal's lambda.

    Each half of the rows is guessed from the other, so a column of many values gains nothing by being memorised.
    """
    known = ~attribute.missing[attribute.positions]
    groups = attribute.positions[known].astype(np.intp)
    width = len(attribute.labels)
    sizes = np.bincount(groups, minlength=width)
    if (mistakes := len(groups) - sizes.max(initial=0)) < _LEAST_MISTAKES:
        return 0.0
    bands = _bands(column, values[known])
    first = np.random.default_rng(0).permutation(len(groups)) % 2 == 0
    left = 0
    for half in (first, ~first):
        table = np.bincount(bands[half] * width + groups[half], minlength=(bands.max() + 1) * width).reshape(-1, width)
        guesses = (table + sizes / (sizes.sum() + 1)).argmax(axis=1)  # with nothing to go by, the largest group
        left += int((guesses[bands[~half]] != groups[~half]).sum())
    return float(1 - left / mistakes)


def _bands(column: Column, values: Floats) -> Ints:
    """Each row's category or band of amounts, numbered from 1; 0 for missing."""
    present = np.sort(values[~np.isnan(values)])
    edges = np.unique(present)
    if column.type != "categorical" and len(edges) > _BANDS:
        edges = np.unique(present[:: max(len(present) // _BANDS, _BAND_ROWS)])
    return np.where(np.isnan(values), 0, np.searchsorted(edges, values, side="right"))

"""Categories that are grades, such as A1 to G5, or the rungs of a ladder, such as low, medium and high."""

import re
from collections.abc import Sequence

from whytree.core.schema.names import names_code, names_place, says, words_of
from whytree.core.schema.unstated import is_unstated

_NAMES_A_GRADE = r"(sub|credit|risk|loan)?(grade|rating|tier|score)s?|risk|bonitae?t\w*|risiko\w*|calificacion|riesgo"
_GRADE = re.compile(r"(?P<letters>(?P<letter>[A-M])(?P=letter){0,2}|[BC]AA?)[ -]?(?P<step>\d)?(?P<sign>[-+]?)")
_SIGNS = ("+", "", "-")
_HIGH_RISK = "HR"  # after every letter
_NO_GRADE = {"NR", "NC", "WR"}  # not rated, no credit, and withdrawn

# Each ladder has its rungs from low to high, and each rung has its spellings.
_LADDERS = (
    (
        "none|no|kein|ninguno",
        "very low|lowest|sehr (niedrig|gering)|muy baj[oa]|tres faible",
        "low|niedrig|gering|baj[oa]|faible|bass[oa]|baix[oa]|laag",
        "low(er)? (medium|middle)|medium low|below average|medi[oa] baj[oa]",
        "medium|med|mid|middle|moderate|average|normal|mittel|medi[oa]|moyen(ne)?|gemiddeld",
        "(upper|high) (medium|middle)|medium high|above average|medi[oa] alt[oa]",
        "high|hoch|alt[oa]|elevee?|hoog",
        "very high|highest|sehr hoch|muy alt[oa]|tres elevee?",
    ),
    (
        "very (poor|bad)|sehr schlecht|muy mal[oa]",
        "bad|schlecht|mal[oa]|mauvaise?",
        "poor",
        "fair|average|standard|satisfactory|mittel|befriedigend|regular|moyen(ne)?",
        "good|gut|buen[oa]|bon(ne)?",
        "very good|sehr gut|muy buen[oa]|tres bon(ne)?",
        "excellent|ausgezeichnet|excell?ente",
        "exceptional",
    ),
    ("micro", "very small", "small|klein|pequen[oa]", "medium|mittel|median[oa]", "large|gross|grande", "very large"),
    ("short|kurz|corto", "medium|mid|mittel|medio", "long|lang|largo"),
    ("none", "little", "moderate", "quite rich", "rich"),
    ("deep sub ?prime", "sub ?prime", "near ?prime", "prime", "prime plus", "super ?prime"),
    ("never", "rarely|seldom", "sometimes|occasionally", "often|frequently", "always"),
    ("young|youth|young adult|jung|joven", "adult|adulto", "middle( aged?)?", "senior|old|elderly|alt|mayor"),
)
_LETTER_LADDER = ("L", "M", "H")


def grade_order(name: str, categories: Sequence[str]) -> tuple[str, ...]:
    """Grades as the alphabet runs, from AAA or A1 on. Empty if the categories are not grades.

    Letters alone may be products or branches, so the name must say that they are grades, unless they plainly are.
    """
    stated = [category for category in categories if not is_unstated(category) and category not in _NO_GRADE]
    is_named = says(name, _NAMES_A_GRADE)
    if is_named and sorted(map(str.upper, stated)) == sorted(_LETTER_LADDER):
        return tuple(sorted(stated, key=lambda category: _LETTER_LADDER.index(category.upper())))
    grades = {category: _GRADE.fullmatch(category.upper()) for category in stated if category.upper() != _HIGH_RISK}
    places = {category: _place(grade) for category, grade in grades.items() if grade}
    letters = {category[0].upper() for category in places}
    starts_high = {"A", "B"} <= letters or {"B", "C"} <= letters
    if len(places) < len(grades) or not starts_high or not (is_named or _are_plainly_grades(name, list(places))):
        return ()
    return (*sorted(places, key=places.__getitem__), *(category for category in stated if category not in grades))


def _are_plainly_grades(name: str, categories: Sequence[str]) -> bool:
    """Whether categories are a rating agency's, as BBB is, or fill a grid such as A1 to E5 under no code's name."""
    spelt = {category.upper().rstrip("+-") for category in categories}
    grid = {f"{letter}{step}" for letter in "ABCD" for step in (1, 2, 3)}
    return {"A", "BB", "BBB"} <= spelt or (grid <= spelt and not names_code(name) and not names_place(name))


def _place(grade: re.Match[str]) -> tuple[str, int, int, int]:
    """What a grade sorts by: AA comes before A, A1 before A2, and A+ before A."""
    letters = grade["letters"]
    return letters[0], -len(letters), int(grade["step"] or 0), _SIGNS.index(grade["sign"])


def ladder_order(categories: Sequence[str]) -> tuple[str, ...]:
    """The categories from low to high, if all are rungs of one ladder. A word that all share, as "risk", is ignored."""
    words = {category: words_of(category) for category in categories if not is_unstated(category)}
    if len(words) < 2:
        return ()
    shared = set.intersection(*map(set, words.values()))
    for ignored in (set(), shared):
        texts = {category: " ".join(word for word in own if word not in ignored) for category, own in words.items()}
        for ladder in _LADDERS:
            rungs = {_rung(ladder, text): category for category, text in texts.items()}
            if len(rungs) == len(texts) and -1 not in rungs:
                return tuple(rungs[rung] for rung in sorted(rungs))
    return ()


def _rung(ladder: Sequence[str], text: str) -> int:
    """The place of text on a ladder, or -1."""
    return next((rung for rung, spellings in enumerate(ladder) if re.fullmatch(spellings, text)), -1)

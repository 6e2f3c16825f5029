"""What a column's name says. Nothing else in whytree depends on names."""

import re

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_WHOSE = re.compile(r"^(?:co)?(?:applicant|borrower|customer|client|derived)(?=\w)")
_AGE = {"age", "ages", "birth", "birthdate", "birthday", "birthyear", "born", "dob", "yob"}
_PLACE = {
    *("addr", "address", "borough", "cbsa", "city", "country", "county", "district", "lat", "latitude", "lng"),
    *("locality", "location", "lon", "longitude", "msa", "municipality", "neighborhood", "neighbourhood", "postal"),
    *("postcode", "province", "region", "state", "suburb", "town", "tract", "zip", "zipcode"),
}
_PROTECTED = {
    "sex": r"sex|gender|female|male",
    "race": r"races?|racial|skin colou?r",
    "ethnicity": r"ethnic(ity|ities)?|hispanic|latin[oax]",
    "religion": r"religion|religious",
    "marital status": r"marital(status)?|marriage|married|divorced|widowed|civil status|family status",
    "national origin": (
        r"nationality|citizen(ship)?|nationalorigin|(national|country( of)?) origin|(native|origin|birth) ?country"
        r"|(country|place) of birth|birth ?place|foreign (worker|born|national)|immigra(nt|tion)"
    ),
    "disability": r"disabilit(y|ies)|handicap(ped)?|^(is )?disabled",
}


def words_of(name: str) -> list[str]:
    """The words of a name, in lower case.

    They may be joined in any way: `applicant_race-1`, `applicantRace` and `APPLICANTRACE` all say race.
    """
    return [_WHOSE.sub("", word.lower()) for word in _WORD.findall(name)]


def names_age_or_place(name: str) -> bool:
    """Whether a column's name says that it holds an age, a date of birth or a place."""
    return not (_AGE | _PLACE).isdisjoint(words_of(name))


def protected_attribute_in(name: str) -> str | None:
    """The attribute that a name says, such as "sex". Only whole words count, so `trace_id` says none."""
    words = " ".join(words_of(name))
    return next((kind for kind, said in _PROTECTED.items() if re.search(rf"\b(?:{said})\b", words)), None)

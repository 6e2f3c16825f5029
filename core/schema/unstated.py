"""Categories that state nothing about the applicant, such as "unknown" and "Race Not Available"."""

import re

from whytree.core.schema.names import says

_UNSTATED = (
    r"unknown|unk|undisclosed|unspecified|undefined|unrated|missing|refused|declined|exempt|^(x?n ?a|null|nan)$"
    r"|not (available|applicable|provided|displayed|stated|given|known|specified|reported|disclosed|collected|rated)"
    r"|no (answer|data|info(rmation)?|known|response|co)|prefer not|free form text"
    r"|unbekannt|(keine|ohne) angaben?|^k ?a$|desconocid[oa]|sin (datos?|informacion|especificar)"
    r"|no (consta|disponible|aplica|informado|sabe)|inconnue?|non (renseignee?|disponibi?le|specificato)|sconosciut[oa]"
    r"|desconhecid[oa]|nao informado|onbekend|brak danych"
)
_FILLER = re.compile(r"[-?.]+|-?([789])\1{2,}")  # such as ? and 8888


def is_unstated(category: str) -> bool:
    """Whether a category only says that the value is not known, or does not apply."""
    return is_filler(category) or says(category, _UNSTATED)


def is_filler(category: str) -> bool:
    """Whether a category is a mark that stands where a value would, and would mean nothing to an applicant."""
    return _FILLER.fullmatch(category) is not None

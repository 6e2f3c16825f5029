"""How models, versions and aliases are named."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from whytree.service.kit.errors import Invalid

PRODUCTION = "production"
_MODEL = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"
_ALIAS = r"[A-Za-z][A-Za-z0-9_.-]{0,63}"
_REFERENCE = re.compile(rf"({_MODEL})(?:@(?:([0-9]{{1,9}})|({_ALIAS})))?")


def _spelled(pattern: str, first: str) -> AfterValidator:
    def check(name: str) -> str:
        if not re.fullmatch(pattern, name):
            raise ValueError(f"a name starts with {first}, and has at most 64 letters, digits, '_', '.' and '-'")
        return name

    return AfterValidator(check)


ModelName = Annotated[str, Field(json_schema_extra={"pattern": f"^{_MODEL}$"}), _spelled(_MODEL, "a letter or digit")]
AliasName = Annotated[str, Field(json_schema_extra={"pattern": f"^{_ALIAS}$"}), _spelled(_ALIAS, "a letter")]
VersionNumber = Annotated[int, Field(ge=0, lt=2**31)]


def parse_reference(reference: str) -> tuple[str, int | str]:
    """The model's name, and a version number or an alias."""
    if not (match := _REFERENCE.fullmatch(reference)):
        detail = f"{reference[:80]!r} does not name a model. Write it as loans, loans@3 or loans@challenger."
        raise Invalid("bad_model_name", detail, "model")
    name, number, alias = match.groups()
    return name, int(number) if number else alias or PRODUCTION

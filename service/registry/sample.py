"""A version's account of its sample: which rows of a data set were left out, and why."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class SampleStep:
    """One cause for leaving rows out. A row counts at the first step that leaves it out."""

    step: Literal["where", "ignore", "missing_target", "zero_weight"]
    text: str
    left_out: int
    remaining: int


@dataclass(frozen=True)
class Sample:
    """How the `rows` of a data set came down to those `kept`. `classes` counts the kept, and is empty for a number."""

    rows: int
    steps: list[SampleStep]
    kept: int
    classes: dict[str, int]

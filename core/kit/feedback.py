"""What the core tells its caller beside results: errors, warnings and progress."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias


class InputError(ValueError):
    """A mistake in the caller's input, worded for the caller. `field` names the option at fault, if one is."""

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class Notice:
    """A warning. Programs may rely on `code`; `message` is for people."""

    code: str
    message: str
    column: str | None = None


Progress: TypeAlias = Callable[[float, str], None]
"""Receives the share of the work that is done, from 0 to 1, and the stage's name. It cancels the work by raising."""


def no_progress(done: float, stage: str) -> None:
    """Ignore progress, for a caller that is not watching."""


def part_of(progress: Progress, start: float, end: float) -> Progress:
    """Give the `Progress` of one step, which takes the whole from `start` to `end`."""
    return lambda done, stage: progress(start + done * (end - start), stage)

"""A target of many values, such as a loan's status, read as a few classes."""

from collections.abc import Mapping, Sequence
from typing import Final

from whytree.core.kit.feedback import InputError
from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.reading import Reading, Scalar, shown, tidy_label

IGNORE: Final = "ignore"
"""The key of the values that are no outcome yet, such as "Current". Every other key is a class."""


class LabelMap:
    """The key that each value of a target is listed under. Values are matched as `reading` reads the target's cells."""

    def __init__(self, labels: Mapping[str, Sequence[Label]], reading: Reading) -> None:
        """Raises `InputError` if `labels` would leave the meaning of any value in doubt."""
        self.classes = tuple(sorted(key for key in labels if key != IGNORE))
        self._reading = reading
        self._listed: dict[Label | None, str] = {}
        self._named: dict[Label | None, str] = {}
        if len(self.classes) < 2:
            raise InputError(f"labels needs at least two classes beside {IGNORE}, such as good and bad.", "labels")
        for key, values in labels.items():
            for value in values:
                self._list(key, value)
        for name in self.classes:
            self._name(name)

    def is_missing(self, value: Scalar) -> bool:
        """Whether the target reads a value as an empty cell."""
        return self._spelling(value) is None

    def listed_under(self, value: Scalar) -> str | None:
        """The class that lists a value, or IGNORE. None if no key does."""
        return self._listed.get(self._spelling(value))

    def meaning(self, outcome: Scalar) -> str | None:
        """As `listed_under`, for an outcome, which may also be the name of a class."""
        return self.listed_under(outcome) or self._named.get(self._spelling(outcome))

    def _spelling(self, raw: Scalar) -> Label | None:
        """What all the ways of writing one value share. None for a missing one."""
        try:
            value = self._reading.read(raw)
        except ValueError:  # a word among numbers, such as the name of a class
            value = None if raw is None else tidy_label(label_key(raw))
        return value.casefold() if isinstance(value, str) and not self._reading.match_case else value

    def _list(self, key: str, value: Label) -> None:
        spelling = self._spelling(value)
        if spelling is None and key != IGNORE:
            message = (
                f"labels lists {shown(value)} under {key!r}, but it is read as missing, and a missing value is in no"
                " class. Write the outcome into the file, or upload it with that value in `keep_values`."
            )
            raise InputError(message, "labels")
        if spelling is not None and (earlier := self._listed.setdefault(spelling, key)) != key:
            raise InputError(f"labels lists {shown(value)} under both {earlier!r} and {key!r}. Keep one.", "labels")

    def _name(self, name: str) -> None:
        """Let an outcome be given by the name of its class."""
        spelling = self._spelling(name)
        if name.casefold() in (IGNORE, "ignored"):
            why = f"would be learned as a class. To leave its rows out, write {IGNORE!r}."
        elif spelling is None or name != tidy_label(name):
            why = "cannot name a class. Use a plain word, such as good or bad."
        elif (other := self._listed.get(spelling, name)) != name:
            why = f"is also a value under {other!r}, so as an outcome it would have two meanings. Rename the class."
        elif (other := self._named.setdefault(spelling, name)) != name:
            why = f"is another spelling of {other!r}. Make one class of the two."
        else:
            return
        raise InputError(f"labels has the key {shown(name)}, which {why}", "labels")

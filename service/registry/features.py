"""An applicant's features, read as the version's training file was."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import islice
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

from whytree.core.kit.feedback import Notice
from whytree.core.schema.columns import EXACT, Value
from whytree.core.schema.reading import Reading, formulas_in
from whytree.service.kit.errors import Invalid, near_spelling
from whytree.service.registry.version import Version

_NAMES_SHOWN = 20


def quick_reader(reading: Reading) -> Callable[[Any], Value]:
    """A function like `reading.read`, with a short cut for the JSON numbers that it would hand back unchanged."""
    read = reading.read
    if not reading.keeps_numbers:
        return read

    def read_number(raw: Any) -> Value:
        kind = type(raw)
        if (kind is int or (kind is float and not raw.is_integer())) and -EXACT <= raw <= EXACT:
            return raw
        return read(raw)

    return read_number


class FeatureReader:
    """Turns the features that a caller sends into the typed values that one version decides on."""

    def __init__(self, version: Version) -> None:
        self._readings = readings = version.content.readings
        self._model = version.reference
        self._known = frozenset(readings)
        self._by_folded = {name.casefold(): name for name in readings}
        self._features: dict[str, Callable[[Any], Value]] = {
            column.name: quick_reader(readings[column.name]) for column in version.decider.sent_columns
        }
        self._derivation = version.decider.derivation
        self._derived = frozenset(version.decider.policy.derived)
        # Checked now, while the caller can mend them, because audits read them later.
        self._withheld = {name: readings[name].read for name in version.content.protected if name not in self._features}

    def read(self, features: Mapping[str, Any]) -> list[Value]:
        """One typed value for each of the decider's columns, with the derived ones worked out."""
        if self._derived and not self._derived.isdisjoint(features):
            raise self._sent_derived(features)
        values = []
        try:
            for name, read in self._features.items():
                values.append(read(features[name]))
            for name, read in self._withheld.items():
                if name in features:
                    read(features[name])
        except KeyError:
            raise self._absent(features) from None
        except ValueError as error:
            raise Invalid("bad_value", f"features.{name}: {error}", f"features.{name}") from None
        return self._derivation.from_sent(values) if self._derived else values

    def read_all(self, rows: Sequence[Mapping[str, Any]]) -> list[list[Value]]:
        """As `read`, by column. Raises KeyError or ValueError where `read` would refuse a row, and say why."""
        if any(not self._derived.isdisjoint(features) for features in (rows if self._derived else ())):
            raise ValueError("a derived field was sent")
        for name in self._withheld:
            self._readings[name].read_all([features.get(name) for features in rows])
        sent = [self._readings[name].read_all(list(map(itemgetter(name), rows))) for name in self._features]
        return self._derivation.all_from_sent(sent)

    def _sent_derived(self, features: Mapping[str, Any]) -> Invalid:
        name, formula = next(each for each in formulas_in(self._readings).items() if each[0] in features)
        detail = f"features.{name}: {self._model} works this out itself, as {formula.text}. Send only its parts."
        return Invalid("derived_feature", detail, f"features.{name}")

    def _absent(self, features: Mapping[str, Any]) -> Invalid:
        absent = [name for name in self._features if name not in features]
        unknown = list(islice((name for name in features if name not in self._known), 200))
        described = [
            f"{name!r} (you sent {near!r})" if (near := near_spelling(name, unknown)) else repr(name)
            for name in absent[:_NAMES_SHOWN]
        ]
        more = f" and {len(absent) - _NAMES_SHOWN} more" if len(absent) > _NAMES_SHOWN else ""
        detail = (
            f"features lacks {', '.join(described)}{more}. "
            f"Send every feature of {self._model}, with null for a value that is missing."
        )
        return Invalid("missing_feature", detail, f"features.{absent[0]}")

    def unknown(self, features: Mapping[str, Any]) -> list[Notice]:
        """A warning for each name that is no column of the training data."""
        if self._known.issuperset(features):
            return []
        names = sorted(features.keys() - self._known)
        warnings = [Notice("unknown_feature", self._unknown_message(name), name) for name in names[:_NAMES_SHOWN]]
        if len(names) > _NAMES_SHOWN:
            warnings.append(Notice("unknown_feature", f"{len(names) - _NAMES_SHOWN} more names are unknown."))
        return warnings

    def unknown_in_all(self, rows: Sequence[Mapping[str, Any]]) -> list[tuple[Notice, ...]] | None:
        """As `unknown`, for each of some rows that `read_all` has read. None if no row has any."""
        if max(map(len, rows)) == len(self._features) or self._known.issuperset(set().union(*rows)):
            return None
        by_names = cache(lambda names: tuple(self.unknown(dict.fromkeys(names))))
        return list(map(by_names, map(tuple, rows)))

    def _unknown_message(self, name: str) -> str:
        near = self._by_folded.get(name.strip().casefold())
        hint = "" if near is None else f" Did you mean {near!r}?"
        return f"{name!r} is not a column of the training data, and played no part in the decision.{hint}"


_readers: WeakKeyDictionary[Version, FeatureReader] = WeakKeyDictionary()


def reader_of(version: Version) -> FeatureReader:
    """A version's reader, which is kept for as long as the version stays loaded."""
    return _readers.get(version) or _readers.setdefault(version, FeatureReader(version))

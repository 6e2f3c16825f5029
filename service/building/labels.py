"""The classes that a request means by its labels."""

from collections.abc import Mapping, Sequence

from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.reading import Reading
from whytree.service.kit.errors import Invalid, suggestion
from whytree.service.populations.outcomes import as_cell
from whytree.service.registry.content import Setup


def class_reading(setup: Setup, readings: Mapping[str, Reading]) -> Reading:
    """How a request's name for a class is read: as the target's cells are, unless `labels` named the classes."""
    reading = readings[setup.target]
    if setup.labels is None:
        return reading
    return Reading(type="categorical", labels=tuple(setup.labels), match_case=reading.match_case)


def find_label(given: Label, classes: Sequence[Label], reading: Reading, field: str) -> int:
    """The position of the class that a request means, read as the file's cells were: 1, 1.0 and "1" are one."""
    try:
        label = reading.read(given)
    except ValueError:
        label = None
    cells = [as_cell(each) for each in classes]
    if label not in cells:
        advice = suggestion(label_key(given), map(label_key, classes))
        raise Invalid("unknown_label", f"{field} names {given!r}, which is no class of the target. {advice}", field)
    return cells.index(label)


def by_label(given: Mapping[str, float], classes: tuple[Label, ...], reading: Reading, field: str) -> dict[str, float]:
    """The same figures, with each label spelled as the target spells it."""
    if not classes:
        return dict(given)  # refused by the core's checks, in their own words
    spelled = {label_key(classes[find_label(key, classes, reading, field)]): value for key, value in given.items()}
    if len(spelled) < len(given):
        raise Invalid("repeated_label", f"{field} names one label in two spellings. Name it once.", field)
    return spelled

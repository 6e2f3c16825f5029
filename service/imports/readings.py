"""How an imported model reads its columns, and which of a data set's holds the outcomes."""

from dataclasses import replace

from whytree.core.analysis.export.runnable.naming import Names
from whytree.core.imports.imported import Imported
from whytree.core.models.model import Model
from whytree.core.schema.columns import label_key
from whytree.core.schema.reading import FORMAT_VERSION, Reading
from whytree.service.datasets.matrix import match_columns
from whytree.service.datasets.schemas import Dataset, DatasetColumn
from whytree.service.kit.errors import Invalid, suggestion


def target_name(imported: Imported, given: str | None, dataset: Dataset | None) -> str:
    """The name of the outcome: the one given, or else the file's, or else the only column of the data set that fits."""
    features = {column.name.casefold() for column in imported.decider.columns}
    name = given or imported.target
    if name is not None and name in (column.name for column in imported.decider.columns):
        raise Invalid("bad_target", f"The target {name!r} is also a feature. Give another as target.", "target")
    if dataset is None:
        return name or Names(features).new("target")
    others = [column for column in dataset.columns if column.name.casefold() not in features]
    if name is not None and name.casefold() in map(str.casefold, dataset.positions):
        return name
    if name is None and len(fitting := [each for each in others if _can_be_target(each, imported.decider.model)]) == 1:
        return fitting[0].name
    fault = f"The data set has no column {name!r}." if name else "The model's file does not name its target."
    advice = suggestion(name or "", [column.name for column in others]) if others else "The data set has only features."
    raise Invalid("bad_target", f"{fault} Give the column of outcomes as target. {advice}", "target")


def _can_be_target(column: DatasetColumn, model: Model) -> bool:
    if not model.classes:
        return column.type == "numeric"
    reading = _target_reading(model)
    try:
        values = {reading.read(each.value) for each in column.commonest}
    except ValueError:
        return False
    return len(values) > 1 and values <= set(map(reading.read, model.classes))


def readings_of(imported: Imported, target: str, dataset: Dataset | None) -> dict[str, Reading]:
    """How to read each column.

    The model settles what its own are, and a data set adds its spellings and other columns.
    """
    model = imported.decider.model
    readings = {}
    for at, column in enumerate(model.columns):
        cuts = model.thresholds(at)
        # A tool that was given true and false took them for 1 and 0, and can only have cut between them.
        zero_one = column.type == "numeric" and len(cuts) <= 1 and all(0 <= cut < 1 for cut in cuts)
        markers = imported.missing_values.get(column.name, ())
        readings[column.name] = replace(
            _labelled(column.categories), type=column.type, zero_one=zero_one, missing_values=markers
        )
    readings[target] = _target_reading(model)
    if dataset is None:
        return readings
    own_names = match_columns(dataset, readings)
    others = {
        name: replace(each, format_version=FORMAT_VERSION)
        for name, each in dataset.readings.items()
        if name not in own_names.values()
    }
    return others | {name: reading.for_file(dataset.readings[own_names[name]]) for name, reading in readings.items()}


def _target_reading(model: Model) -> Reading:
    if all(type(label) in (int, float) for label in model.classes):
        return Reading(type="numeric", zero_one=set(model.classes) == {0, 1})
    return _labelled(tuple(map(label_key, model.classes)))


def _labelled(labels: tuple[str, ...]) -> Reading:
    return Reading(type="categorical", labels=labels, match_case=len(set(map(str.casefold, labels))) < len(labels))

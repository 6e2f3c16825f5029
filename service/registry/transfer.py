"""Moving a version between servers as one JSON file."""

from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from whytree.core.analysis.explain.advice import check_guidance
from whytree.core.analysis.explain.feature_info import check_feature_info
from whytree.core.analysis.fairness.profile import check_profile
from whytree.core.analysis.monitoring.drift import check_baseline
from whytree.core.kit.feedback import InputError
from whytree.core.policy.document import fingerprint
from whytree.core.schema.columns import Label, label_key
from whytree.core.schema.label_map import LabelMap
from whytree.core.schema.reading import formulas_in
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.registry.cache import hand_over_if_large
from whytree.service.registry.content import FORMAT_VERSION, Content, Draft, VersionFile, without_unused_labels
from whytree.service.registry.lookup import version_fields
from whytree.service.registry.publishing import Publisher, is_doubtful, publish, published, version_row
from whytree.service.registry.schemas import Concern, Published
from whytree.service.registry.tables import model_versions

File = TypeVar("File")


def export_version(ctx: Context, name: str, number: int) -> bytes:
    """The stored document, less the labels of unused columns, which release 1.0.0 stored with it."""
    hand_over_if_large(ctx, name, number)
    with ctx.db.read() as connection:
        document = version_fields(connection, name, number, model_versions.c.document).document
    file = VersionFile.model_validate_json(document)
    content = without_unused_labels(file.content, file.model)
    if content.readings == file.content.readings:
        return document
    return file.model_copy(update={"content": content}).model_dump_json().encode()


def store_import(
    ctx: Context, name: str, draft: Draft, concerns: list[Concern], caller: Caller, *, promote: bool
) -> Published:
    """Store an imported version as the model's next, and record who imported it."""
    row = version_row(draft)
    with ctx.db.write() as connection:
        number = publish(
            connection, name, row, Publisher(caller), promote=promote, doubtful=is_doubtful(draft, concerns)
        )
        record_event(connection, caller, "version_imported", f"{name}@{number}", {"sha256": row["sha256"]})
        answer = published(connection, name, number, draft, concerns)
    ctx.forget_aliases()
    return answer


def _refusal(why: str) -> Invalid:
    return Invalid("bad_version_file", f"{why} Send PMML, or the file that an export gave, unchanged.")


def parse_file(shape: TypeAdapter[File], body: bytes, latest: int) -> File:
    """A JSON file as `shape`, whose highest `format_version` is `latest`.

    Any other file gets an error that says why.
    """
    if body.startswith(b"--"):
        raise Invalid("bad_version_file", "This is a form. Send the file as the whole body: curl --data-binary @FILE.")
    if not body.lstrip().startswith(b"{"):
        advice = "If it is a table of rows, such as a CSV file, upload it as a data set and train a model on that."
        raise Invalid("bad_version_file", f"This is not PMML, and not a whytree version file. {advice}")
    try:
        return shape.validate_json(body)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    for fault in faults:
        if fault["loc"] == ("format_version",) and fault["type"] != "missing":
            found = repr(fault["input"])[:40]
            detail = f"The file's format_version is {found}, and this server reads up to {latest}. Upgrade whytree."
            raise Invalid("unknown_format_version", detail, "format_version")
    place = ".".join(map(str, faults[0]["loc"]))[:200] or "the top"
    raise _refusal(f"This is not a whytree version file: at {place}, {faults[0]['msg']}.")


def read_version_file(body: bytes) -> Draft:
    """The version in an exported file, checked whole."""
    file = parse_file(TypeAdapter(VersionFile), body, FORMAT_VERSION)
    content = file.content
    try:
        decider = file.decider()
        model = decider.model
        check_feature_info(decider.columns, content.feature_info, content.protected)
        check_guidance(content.guidance, decider.columns)
        check_profile(content.fairness, model)
        if content.drift.features or content.dataset or not content.report.source:  # else it never had rows
            check_baseline(content.drift, model)
    except ValueError as error:
        raise _refusal(str(error)) from None
    if fingerprint(decider) != file.fingerprint:
        raise _refusal("The tree does not match the file's fingerprint, so one of them was altered.")
    for name in (content.target, *content.protected, *(condition.feature for condition in content.where)):
        if name not in content.readings:
            raise _refusal(f"The file does not say how to read {name!r}.")
    for column in decider.columns:
        if column.name not in content.readings or content.readings[column.name].type != column.type:
            raise _refusal(f"The file does not say how to read {column.name!r} as {column.type}.")
    if formulas_in(content.readings) != decider.policy.derived:
        raise _refusal("The file gives two accounts of its formulas, and they differ.")
    _check_labels(content, decider.classes)
    return Draft(decider, content, held_out=None)


def _check_labels(content: Content, classes: tuple[Label, ...]) -> None:
    """Refuse `labels` that outcomes could not be read through, or a sample that counts other classes than theirs."""
    samples = [sample for sample in (content.sample, content.test_sample) if sample]
    if any(sample.kept < 1 or list(sample.classes) != list(map(label_key, classes)) for sample in samples):
        raise _refusal("The file's sample does not count the model's classes.")
    if content.labels is None:
        return
    try:
        label_map = LabelMap(content.labels, content.readings[content.target])
    except InputError as error:
        raise _refusal(str(error)) from None
    if label_map.classes != classes:
        raise _refusal("The file's labels do not name the model's classes.")

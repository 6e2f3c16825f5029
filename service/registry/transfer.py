"""Moving a version between servers as one JSON file."""

from pydantic import ValidationError

from whytree.core.analysis.explain.advice import check_guidance
from whytree.core.analysis.explain.feature_info import check_feature_info
from whytree.core.analysis.fairness.profile import check_profile
from whytree.core.analysis.monitoring.drift import check_baseline
from whytree.core.policy.document import fingerprint, from_document
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.access.events import record_event
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.registry.content import FORMAT_VERSION, Draft, VersionFile, without_unused_labels
from whytree.service.registry.lookup import version_fields
from whytree.service.registry.schemas import Published
from whytree.service.registry.tables import model_versions
from whytree.service.registry.versions import is_doubtful, publish, published, version_row


def export_version(ctx: Context, name: str, number: int) -> bytes:
    """The stored document, less the labels of unused columns, which release 1.0.0 stored with it."""
    with ctx.db.read() as connection:
        document = version_fields(connection, name, number, model_versions.c.document).document
    file = VersionFile.model_validate_json(document)
    content = without_unused_labels(file.content, file.model)
    if content.readings == file.content.readings:
        return document
    return file.model_copy(update={"content": content}).model_dump_json().encode()


def import_version(ctx: Context, name: str, body: bytes, caller: Caller, *, promote: bool = False) -> Published:
    draft = _read_file(body)
    row = version_row(draft)
    with ctx.db.write() as connection:
        number = publish(connection, name, row, caller, None, promote=promote, doubtful=is_doubtful(draft))
        record_event(connection, caller, "version_imported", f"{name}@{number}", {"sha256": row["sha256"]})
        answer = published(connection, name, number, draft)
    ctx.forget_aliases()
    return answer


def _refusal(why: str) -> Invalid:
    return Invalid("bad_version_file", f"{why} Send the file that GET .../export gave, unchanged.")


def _parse(body: bytes) -> VersionFile:
    if body.startswith(b"--"):
        raise Invalid("bad_version_file", "This is a form. Send the file as the whole body: curl --data-binary @FILE.")
    try:
        return VersionFile.model_validate_json(body)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    for fault in faults:
        if fault["loc"] == ("format_version",) and fault["type"] != "missing":
            found = repr(fault["input"])[:40]
            detail = (
                f"The file's format_version is {found}, and this server reads up to {FORMAT_VERSION}. Upgrade whytree."
            )
            raise Invalid("unknown_format_version", detail, "format_version")
    place = ".".join(map(str, faults[0]["loc"]))[:200] or "the top"
    raise _refusal(f"This is not a whytree version file: at {place}, {faults[0]['msg']}.")


def _read_file(body: bytes) -> Draft:
    file = _parse(body)
    content = file.content
    try:
        decider = from_document(file.model)
        model = decider.model
        check_feature_info(decider.columns, content.feature_info, content.protected)
        check_guidance(content.guidance, decider.columns)
        check_profile(content.fairness, model)
        check_baseline(content.drift, model)
    except ValueError as error:
        raise _refusal(str(error)) from None
    if fingerprint(decider) != file.fingerprint:
        raise _refusal("The tree does not match the file's fingerprint, so one of them was altered.")
    for name in (content.target, *content.protected):
        if name not in content.readings:
            raise _refusal(f"The file does not say how to read {name!r}.")
    for column in decider.columns:
        if column.name not in content.readings or content.readings[column.name].type != column.type:
            raise _refusal(f"The file does not say how to read {column.name!r} as {column.type}.")
    return Draft(decider, content, held_out=None)

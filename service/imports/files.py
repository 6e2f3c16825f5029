"""Telling the kinds of file apart, whatever type the request claims."""

import codecs
import hashlib
import re

from fastapi import Request
from pydantic import TypeAdapter

from whytree.core.imports.imported import Imported
from whytree.core.imports.model_file import FORMAT, ModelFile, read_model_file
from whytree.core.imports.pmml.elements import PmmlError
from whytree.core.imports.pmml.reader import read_pmml
from whytree.core.kit.feedback import InputError
from whytree.service.imports.drafts import draft_of
from whytree.service.imports.schemas import ImportOptions
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.errors import Invalid
from whytree.service.kit.http.bodies import read_body
from whytree.service.readiness.checklist import readiness_of
from whytree.service.registry.content import Draft
from whytree.service.registry.schemas import Published
from whytree.service.registry.transfer import parse_file, read_version_file, store_import
from whytree.service.registry.version import unpublished

_is_xml = re.compile(rb"(?:\xef\xbb\xbf|\xff\xfe|\xfe\xff)?[\s\0]*<").match
_is_model_file = re.compile(rf'"format"\s*:\s*"{FORMAT}"'.encode()).search
_is_pickle = re.compile(rb"\x80[\x02-\x05]").match


async def receive_file(ctx: Context, request: Request) -> bytes:
    """The body of an import's request, up to its limit."""
    length = request.headers.get("content-length")
    limit = ctx.settings.max_import_bytes
    return await read_body(request.receive, length, limit, "WHYTREE_MAX_IMPORT_BYTES")


def import_file(
    ctx: Context, name: str, body: bytes, caller: Caller, options: ImportOptions | None = None
) -> Published:
    """Store a file of any kind as the next version of the model `name`."""
    options = options or ImportOptions()
    draft = read_import(ctx, body, options)
    concerns = readiness_of(ctx, unpublished(name, draft)).concerns
    return store_import(ctx, name, draft, concerns, caller, promote=options.promote)


def read_import(ctx: Context, body: bytes, options: ImportOptions) -> Draft:
    """The version that a file of any kind would become. Nothing is stored."""
    if imported := _from_another_tool(ctx, body):
        return draft_of(ctx, imported, hashlib.sha256(body).hexdigest(), options)
    draft = read_version_file(body.removeprefix(codecs.BOM_UTF8))
    if given := next((option for option, value in options if value and option != "promote"), None):
        detail = f"{given} is for PMML or an estimator's file. This one is a whole version, which has its own."
        raise Invalid("option_not_for_file", detail, given)
    return draft


def _from_another_tool(ctx: Context, body: bytes) -> Imported | None:
    if _is_pickle(body):
        advice = 'Send TreeClassifier.from_sklearn(tree).export("version").'
        raise Invalid("bad_version_file", f"This is a pickle, which could run code and is never read. {advice}")
    try:
        if _is_xml(body):
            return read_pmml(body, ctx.settings.max_classes)
        if _is_model_file(body):
            return read_model_file(parse_file(TypeAdapter(ModelFile), body.removeprefix(codecs.BOM_UTF8), 1))
    except InputError as error:
        raise Invalid("bad_pmml" if isinstance(error, PmmlError) else "bad_version_file", str(error)) from None
    return None

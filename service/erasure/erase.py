"""The steps of an erasure, in an order that lets the same request finish one that was cut short."""

from collections.abc import Iterable

from whytree.service.datasets.schemas import Dataset
from whytree.service.datasets.search import datasets_holding
from whytree.service.datasets.storage.erased import mark_erased
from whytree.service.erasure.schemas import Erasure, ErasureRequest, HoldingDataset
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.ledger.outcomes.receipts import key_columns
from whytree.service.ledger.removal.erasure import empty_write_ahead_log, erase_from_log, held_in_log, keys_of
from whytree.service.scorings.erasure import erase_from_scorings, id_columns, scorings_holding


def erase_applicant(ctx: Context, request: ErasureRequest, caller: Caller) -> Erasure:
    """Remove an applicant from the log and from scorings, and name the data sets that may still hold them."""
    applicant_id = request.applicant_id
    holding = _datasets_holding(ctx, request)
    if request.dry_run:
        held = held_in_log(ctx, applicant_id)
        scorings = scorings_holding(ctx, applicant_id)
    else:
        # First, while the log still has their references. What a running scoring stores from now on, it erases itself.
        mark_erased(ctx, holding, applicant_id)
        held = erase_from_log(ctx, applicant_id, caller)
        scorings = erase_from_scorings(ctx, applicant_id, caller)
        if held.decisions or scorings:
            empty_write_ahead_log(ctx)
    return Erasure(
        erased=held.decisions,
        outcomes=held.outcomes,
        reviews=held.reviews,
        scorings=scorings,
        datasets=[HoldingDataset(id=dataset.id, name=dataset.name) for dataset in holding],
    )


def _datasets_holding(ctx: Context, request: ErasureRequest) -> list[Dataset]:
    """The data sets that may hold the applicant. A file of outcomes knows them only by references or decisions' IDs."""
    keys = _spellings([*keys_of(ctx, request.applicant_id), *request.references])
    columns = {*id_columns(ctx), *key_columns(ctx), "reference"}
    return datasets_holding(ctx, request.applicant_id, keys, columns)


def _spellings(keys: Iterable[str]) -> set[str]:
    """Each key, and each whole number as a spreadsheet may have saved it."""
    spellings = set(keys)
    numbers = [int(key) for key in spellings if key.isascii() and key.isdigit() and not key.startswith("0")]
    return spellings | {spelt for number in numbers for spelt in (f"{number}.0", f"{number}.00", f"{number:,}")}

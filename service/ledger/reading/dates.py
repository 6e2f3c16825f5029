"""The dates that callers sent with their decisions, under names that training need not have had."""

from collections import Counter
from contextlib import suppress
from datetime import datetime

import orjson

from whytree.core.schema.reading import Reading
from whytree.service.kit.context import Context
from whytree.service.kit.http.heavy import hand_over
from whytree.service.ledger.reading.search import search
from whytree.service.ledger.schemas import DecisionFilter
from whytree.service.ledger.storage.integrity import MALFORMED
from whytree.service.ledger.tables import decisions
from whytree.service.registry.version import Version

DECISIONS_SEARCHED = 100_000
_TEXTS_TRIED = 50  # of one field, before it is taken to hold no dates
_ANY_DATE = Reading(type="date")


def dates_sent(ctx: Context, version: Version, start: datetime | None = None, end: datetime | None = None) -> list[str]:
    """The fields that held a date in any of the latest `DECISIONS_SEARCHED` decisions of the version's model."""
    hand_over("scan")
    readings = version.content.readings
    wanted = DecisionFilter.model_validate({"model": version.name, "from": start, "to": end})
    query = search(ctx, wanted).with_only_columns(decisions.c.features)
    query = query.order_by(decisions.c.id.desc()).limit(DECISIONS_SEARCHED)

    found = []
    settled = {name for name, reading in readings.items() if reading.type != "date"}
    tries = Counter[str]()
    with ctx.db.read() as connection:
        for text in connection.scalars(query):
            with suppress(*MALFORMED):  # an altered record is reported by whatever reads it in full
                features = orjson.loads(text)
                for name in features.keys() - settled:
                    if not (isinstance(features[name], str) and features[name]):
                        continue
                    tries[name] += 1
                    if _is_date(readings.get(name, _ANY_DATE), features[name]):
                        found.append(name)
                        settled.add(name)
                    elif tries[name] == _TEXTS_TRIED:
                        settled.add(name)
    return sorted(found)


def _is_date(reading: Reading, text: str) -> bool:
    with suppress(ValueError):
        return reading.read(text) is not None
    return False

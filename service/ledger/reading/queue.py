"""How much work waits in the queue of referred decisions."""

from sqlalchemy import func

from whytree.service.kit.context import Context
from whytree.service.ledger.reading.search import search
from whytree.service.ledger.schemas import DecisionFilter
from whytree.service.ledger.tables import decisions


def count_waiting(ctx: Context) -> dict[str, int]:
    """The number of referred decisions that nobody has reviewed, for each model that has any."""
    waiting = search(ctx, DecisionFilter.model_validate({"action": "refer", "reviewed": False}))
    # Hide the model's index: SQLite would group by it, and so read the whole log.
    model = decisions.c.model.concat("").label("name")
    query = waiting.with_only_columns(model, func.count().label("waiting")).group_by(model)
    with ctx.db.read() as connection:
        return {row.name: row.waiting for row in connection.execute(query.order_by(model))}

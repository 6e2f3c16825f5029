"""Starting searches for alternatives, and finding their records again."""

from whytree.service.alternatives.plan import plan_search
from whytree.service.alternatives.schemas import Search, SearchRequest, SearchSummary
from whytree.service.kit.access.callers import Caller
from whytree.service.kit.context import Context
from whytree.service.kit.jobs.queue import submit
from whytree.service.kit.jobs.schemas import Job
from whytree.service.registry.archive import Archive, archive_table
from whytree.service.registry.cache import resolve

SEARCHES = Archive("search", archive_table("searches"), SearchSummary, Search)


def start_search(ctx: Context, request: SearchRequest, caller: Caller) -> Job:
    """Check a request, and queue its job."""
    version = resolve(ctx, request.model)
    plan_search(ctx, request, version)
    pinned = request.model_copy(update={"model": version.reference})
    return submit(ctx, "alternatives", pinned, caller, datasets=version.content.datasets)

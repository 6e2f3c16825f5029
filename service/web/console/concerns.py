"""What the console adds to a version's readiness: links to its features, and the acknowledgement of what blocks it."""

import hashlib

from whytree.service.readiness.schemas import Readiness
from whytree.service.registry.version import Version
from whytree.service.web.console.filters import at_version


def feature_links(version: Version) -> dict[str, str]:
    """For each feature that is split on, the address of its table, or in a tree of the first node that tests it."""
    model = version.model
    links = {}
    for feature, tree in model.tree_of.items():
        if model.card:
            address = f"{at_version(version.name, version.number)}#table-{tree + 1}"
        else:
            address = at_version(version.name, version.number, "nodes", model.splits_on(feature)[0])
        links[model.columns[feature].name] = address
    return links


def blocking_digests(readiness: Readiness) -> list[str]:
    """A short hash of each blocking concern. A form sends these back, and so acknowledges only what it showed."""
    blocking = (each for each in readiness.concerns if each.blocking)
    return [hashlib.sha256(each.model_dump_json().encode()).hexdigest()[:16] for each in blocking]

"""What /explain costs as the tree grows, without HTTP or the log.

    python -m benchmarks.explain_growth [--leaves 3000 10000 20000] [--applicants 1000]

No applicant is explained twice. The first ones meet a version that has just been loaded, and so pay for all that is
prepared. Times are of the processor.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any

from benchmarks.applicants import new_applicants, train_loans, upload_loans
from benchmarks.report import print_machine, print_table
from tests.processes import Server
from whytree.service.answers.answer import Answer, decide
from whytree.service.answers.fields import WHOLE_EXPLANATION
from whytree.service.answers.texts import texts_of
from whytree.service.kit.context import Context
from whytree.service.kit.settings import Settings
from whytree.service.registry.cache import resolve
from whytree.service.registry.version import Version

_ROWS_A_LEAF = 9  # enough to grow that many


def _milliseconds(version: Version, applicants: list[dict[str, Any]]) -> float:
    start = time.process_time()
    for features in applicants:
        followed, warnings = decide(version, features)
        shared = texts_of(version).of_verdict(followed.verdict, warnings, WHOLE_EXPLANATION)
        answer = Answer(None, None, None, version, followed.verdict, warnings, followed)
        answer.json(None, WHOLE_EXPLANATION, texts_of(version), shared, explain=True)
    return (time.process_time() - start) / len(applicants) * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--leaves", type=int, nargs="+", default=[3000, 10_000, 20_000])
    parser.add_argument("--applicants", type=int, default=1000)
    options = parser.parse_args()
    print_machine()
    count, applicants, lines = options.applicants, new_applicants(2 * options.applicants), []
    with tempfile.TemporaryDirectory() as folder:
        with Server(url := f"sqlite:///{folder}/whytree.db", Path(folder)) as server:
            dataset = upload_loans(server.client, _ROWS_A_LEAF * max(options.leaves))
            for leaves in options.leaves:
                train_loans(server.client, dataset, f"loans-{leaves}", max_leaf_nodes=leaves)
        ctx = Context(Settings(database_url=url))
        for version in (resolve(ctx, f"loans-{leaves}") for leaves in options.leaves):
            times = _milliseconds(version, applicants[:count]), _milliseconds(version, applicants[count:])
            lines.append([version.model.n_leaves, *times])
        ctx.db.close()
    print_table(
        f"Explaining {count:,} applicants, and then {count:,} others",
        [
            "Leaves",
            "The first, ms each",
            "The others, ms each",
            "Growth of the leaves",
            "Of the first",
            "Of the others",
        ],
        [[*line, *(own / least for own, least in zip(line, lines[0], strict=True))] for line in lines],
    )


if __name__ == "__main__":
    main()

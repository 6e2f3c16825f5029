"""What a worker runs for each kind of job."""

from whytree.service.alternatives import job as alternatives
from whytree.service.audits import job as audits
from whytree.service.editing import job as editing
from whytree.service.evaluations import job as evaluations
from whytree.service.kit.jobs.running import Handler
from whytree.service.scorings import job as scorings
from whytree.service.training import job as training

HANDLERS: dict[str, Handler] = {
    "train": training.run,
    "alternatives": alternatives.run,
    "edit": editing.run,
    "scoring": scorings.run,
    "audit": audits.run,
    "evaluation": evaluations.run,
}

"""A count of the work that a search does. It counts steps and never time, so a search always ends at the same place."""

import math


class Effort:
    """The work that a search may still do, in units of about a microsecond of one core.

    What it spends is also spent from `whole`, the effort that it is a part of.
    """

    def __init__(self, limit: float = math.inf, whole: "Effort | None" = None) -> None:
        self.left = limit
        self.ran_out = False  # whether it, or a part of it, ended a search that had more to try
        self._whole = whole

    def part(self, limit: float = math.inf) -> "Effort":
        """A part of what is left, of at most `limit`."""
        return Effort(min(limit, self.left), self)

    def half(self) -> "Effort":
        """Half of what is left, so that one step of a search cannot starve those that follow it."""
        return Effort(self.left / 2, self)

    def spend(self, work: float) -> None:
        self.left -= work
        if self._whole:
            self._whole.spend(work)

    def must_stop(self) -> bool:
        """Whether nothing is left. Ask only when there is more to try, since a yes sets `ran_out`."""
        if self.left > 0:
            return False
        effort: Effort | None = self
        while effort:
            effort.ran_out = True
            effort = effort._whole
        return True


UNLIMITED = Effort()
"""The effort of a caller that neither limits its searches nor asks what they took."""

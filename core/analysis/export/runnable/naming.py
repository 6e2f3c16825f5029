"""Names for what an export adds beside the model's own columns."""

from collections.abc import Iterable


class Names:
    """Gives out names that no column has taken.

    ONNX and PMML each have one space of names for inputs and outputs, and a feature may well be called `score`.
    """

    def __init__(self, taken: Iterable[str]) -> None:
        self._taken = set(taken)

    def new(self, wanted: str) -> str:
        """The `wanted` name, with as many underscores after it as it takes to be unlike every other."""
        while wanted in self._taken:
            wanted += "_"
        self._taken.add(wanted)
        return wanted

"""Colours for drawings. They stay apart for the colour-blind, and every one is backed by words."""

from whytree.core.policy.policy import Decider

INK = "#1c2530"
MUTED = "#566270"
LINE = "#aab4c0"
PAPER = "#ffffff"
ALERT = "#a3195b"
BLUE = "#2563a8"
ORANGE = "#d9822b"
_OTHERS = ("#1a9c78", "#c2649f", "#c9a400", "#56b4e9", "#7a5cc0", "#8c5a3c", "#6f7b87", "#c23b3b")


class Palette:
    """The colours of one tree's classes and nodes. The favorable class is blue, in every drawing."""

    def __init__(self, decider: Decider) -> None:
        self._decider = decider
        self.order = sorted(range(len(decider.classes)), key=lambda position: position != decider.favorable)
        wheel = (BLUE, ORANGE, *_OTHERS)
        self.of_class = {position: wheel[rank % len(wheel)] for rank, position in enumerate(self.order)}
        self._low = float(decider.model.values.min())
        self._high = float(decider.model.values.max())

    def colour(self, node: int) -> str:
        return self.of_class[int(self._decider.decisions[node])] if self._decider.classes else BLUE

    def level(self, node: int) -> float:
        """From 0 to 1: the probability of the node's class, or where its number lies among the tree's."""
        values = self._decider.model.values[node]
        if self._decider.classes:
            return float(values[self._decider.decisions[node]])
        half_range = self._high / 2 - self._low / 2
        return (float(values[0]) / 2 - self._low / 2) / half_range if half_range > 0 else 1.0

    def fill(self, node: int) -> str:
        """White for a split. A leaf is tinted, more strongly the surer or higher its prediction."""
        if not self._decider.model.trees[0][node].is_leaf:
            return PAPER
        return tint(self.colour(node), 0.08 + 0.22 * self.level(node) ** 2)


def tint(colour: str, strength: float) -> str:
    """A colour thinned with white."""
    return "#" + bytes(round(255 - (255 - channel) * strength) for channel in bytes.fromhex(colour[1:])).hex()

"""The learner's speed, then the default tree's quality.

python -m benchmarks.trees DATA_FOLDER [--splits 5] [--charts docs/images] [--small]
"""

import argparse
from pathlib import Path

from benchmarks import quality, speed

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data files")
    parser.add_argument("--splits", type=int, choices=range(1, 6), default=5, help="for the quality table")
    parser.add_argument("--charts", type=Path, help="the folder for speed.png and quality.png")
    parser.add_argument("--small", action="store_true", help="a few rows, to see that it runs")
    given = parser.parse_args()
    speed.run(given.data, given.small, given.charts and given.charts / "speed.png")
    quality.run(given.data, given.small, given.charts and given.charts / "quality.png", given.splits)

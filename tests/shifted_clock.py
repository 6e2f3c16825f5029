"""`whytree`, with the decision log's clock set by a file: `python -m tests.shifted_clock FILE serve`.

The file holds how many seconds the clock is behind. A test moves it forward, and so records months in moments.
"""

import sys
from pathlib import Path

from whytree.service.app.cli import main
from whytree.service.ledger import clock

if __name__ == "__main__":
    file, real = Path(sys.argv.pop(1)), clock.microseconds
    clock.microseconds = lambda: real() - int(file.read_text()) * 1_000_000
    main()

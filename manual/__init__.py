"""The programs that make parts of the manual: its generated reference, its pictures and its sample file."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DOCS = ROOT / "docs"

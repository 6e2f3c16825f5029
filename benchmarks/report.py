"""How benchmarks print: Markdown tables, under a line that says where they ran."""

import os
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version
from pathlib import Path

import whytree


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _processor() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return next(names, platform.machine())


def print_machine(*packages: str) -> None:
    """The processor, the core count, and the versions of Python, whytree and the named distributions."""
    versions = [f"Python {platform.python_version()}", f"whytree {whytree.__version__}"]
    versions += [f"{package} {version(package)}" for package in packages]
    print(f"{_processor()}, {cores()} cores; {', '.join(versions)}\n", flush=True)


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    return "" if value is None else str(value)


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Floats get three significant digits and None an empty cell. Pass text for any other format."""
    lines = [header, ["---"] * len(header), *([_cell(value) for value in row] for row in rows)]
    print(f"### {title}\n", *(f"| {' | '.join(line)} |" for line in lines), "", sep="\n", flush=True)

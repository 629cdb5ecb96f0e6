"""Where the sources and the things built from them are."""

import os
from pathlib import Path

TOP = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("MEMTRACE_BUILD", TOP / "build"))
MEMTRACE = BUILD / "memtrace"

PLAIN = "gcc-O2-none"
VARIANTS = [f"{compiler}-{level}-{protection}" for compiler in ("gcc", "clang")
            for level in ("O0", "O2") for protection in ("none", "full")]

KIB = 1024
MIB = 1024 * KIB
PAGE = 4 * KIB


def program(name, variant=PLAIN):
    return BUILD / "tests/programs" / variant / name


def mpirun(library, ranks=2):
    options = {"openmpi": ["--allow-run-as-root", "--oversubscribe"], "mpich": []}[library]
    return [f"mpirun.{library}", *options, "-np", ranks]


def marked_line(source, mark):
    """The number of the line in a test program that ends in /* line: MARK */."""
    lines = (TOP / "tests/programs" / source).read_text().splitlines()
    [number] = [n for n, line in enumerate(lines, 1) if line.endswith(f"/* line: {mark} */")]
    return number

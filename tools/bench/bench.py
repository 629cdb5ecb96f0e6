"""Measures memtrace's cost against its targets, with the BENCHMARKS of each bench_*.py."""

import argparse
import importlib
import os
import tempfile
from pathlib import Path

from runs import Runs

BENCHMARKS = {
    name: benchmark
    for module in sorted(Path(__file__).parent.glob("bench_*.py"))
    for name, benchmark in importlib.import_module(module.stem).BENCHMARKS.items()
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--scale", type=float, default=1, help="of the work in each run")
    parser.add_argument("--only", choices=BENCHMARKS, action="append")
    options = parser.parse_args()

    # Or memtrace would run its command as another user than the other contenders do.
    for name in ("SUDO_UID", "SUDO_GID", "SUDO_USER"):
        os.environ.pop(name, None)
    print(f"Linux {os.uname().release}, {os.cpu_count()} cores, {options.rounds} rounds")
    is_missed = False
    with tempfile.TemporaryDirectory() as scratch:
        runs = Runs(options.build.resolve(), Path(scratch))
        for name in options.only or BENCHMARKS:
            for row in BENCHMARKS[name](runs, options.rounds, options.scale):
                print(row, flush=True)
                is_missed |= row.is_missed
    return int(is_missed)


if __name__ == "__main__":
    raise SystemExit(main())

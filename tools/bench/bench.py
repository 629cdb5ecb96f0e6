"""Measures memtrace's cost against its targets.

Times drift, so the contenders take turns, and a ratio is the median of the ratios within a round.
"""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from runs import Runs

Times = dict[str, list[float]]
# Stepping is "dear" where the classic attach costs this many floors, as it does under KVM.
DEAR_STEPPING = 4.8


@dataclass
class Row:
    name: str
    value: float
    unit: str
    limit: float | None = None

    @property
    def is_missed(self) -> bool:
        return self.limit is not None and self.value > self.limit

    def _shown(self, number: float) -> str:
        return f"{number:.2f}{self.unit}" if self.unit else f"{number:.0f}"

    def __str__(self) -> str:
        text = f"{self.name:<48}{self._shown(self.value):>10}"
        if self.limit is None:
            return text
        return f"{text}{'<= ' + self._shown(self.limit):>11}  {'missed' if self.is_missed else 'met'}"


def take_turns(rounds: int, contenders: dict[str, Callable[[], float]]) -> Times:
    times: Times = {name: [] for name in contenders}
    order = list(contenders)
    for _ in range(rounds):
        for name in order:
            times[name].append(contenders[name]())
        order.reverse()
    return times


def ratio(times: Times, name: str, base: str) -> float:
    return statistics.median(a / b for a, b in zip(times[name], times[base]))


def pair_cost(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    pairs = int(200_000 * scale)

    def traced() -> float:
        ns = runs.pair_ns(runs.memtrace("--"), 1, pairs)
        if runs.lost_records(pairs):
            raise SystemExit("memtrace lost records, so its time would mean nothing")
        return ns

    times = take_turns(rounds, {
        "untraced": lambda: runs.pair_ns([], 1, pairs),
        "classic": lambda: runs.pair_ns(runs.empty_probes("classic"), 1, pairs),
        "floor": lambda: runs.pair_ns(runs.empty_probes("floor"), 1, pairs),
        "memtrace": traced,
    })
    for name, values in times.items():
        yield Row(f"malloc/free pair at 20 frames, {name}", statistics.median(values) / 1000, " us")
    is_dear = ratio(times, "classic", "floor") >= DEAR_STEPPING
    yield Row("  memtrace / floor", ratio(times, "memtrace", "floor"), "x", 1.6)
    yield Row("  memtrace / classic" + ("" if is_dear else " (stepping is cheap here)"),
              ratio(times, "memtrace", "classic"), "x", 1 / 3 if is_dear else None)


def losses(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    threads, pairs = 8, int(100_000 * scale)
    ways: dict[str, Callable[[], object]] = {
        "launched": lambda: runs.pair_ns(runs.memtrace("--"), threads, pairs),
        "attached": lambda: runs.pairs_attached(threads, pairs),
    }
    for way, run in ways.items():
        lost = 0
        for _ in range(rounds):
            run()
            lost += runs.lost_records(threads * pairs)
        yield Row(f"records lost with {threads} threads, {way}", lost, "", 0)


def lammps(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    trial_steps = 1000
    runs.lammps_seconds([], 0)  # fills the page cache
    start_up = runs.lammps_seconds([], 0)
    per_step = (runs.lammps_seconds([], trial_steps) - start_up) / trial_steps
    steps = max(1, round((10 * scale - start_up) / per_step))
    times = take_turns(rounds, {
        "untraced": lambda: runs.lammps_seconds([], steps),
        "start to report": lambda: runs.lammps_seconds(runs.memtrace("--"), steps),
    })
    for name, values in times.items():
        yield Row(f"LAMMPS, 2 ranks, {steps} steps, {name}", statistics.median(values), " s")
    yield Row("  memtrace / untraced", ratio(times, "start to report", "untraced"), "x", 1.10)


BENCHMARKS = {"pair": pair_cost, "losses": losses, "lammps": lammps}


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

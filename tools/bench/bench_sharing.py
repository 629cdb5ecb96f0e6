"""How well the sharing collector finds what is there, and what it costs."""

import json
import os
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

from rows import Row, ratio, take_turns
from runs import Runs

SHARES = (0, 0.2, 0.5, 0.8, 1)
SHAPES: dict[str, Callable[[int, int], bool]] = {
    "ring": lambda a, b: (a - b) % 8 in (1, 7),
    "pairs": lambda a, b: a // 2 == b // 2,
    "one_to_all": lambda a, b: 0 in (a, b),
}
CLASSICS = {"sums": "heap block from sums", "locks": "lock_pool", "queue_ends": "queue"}


def run(runs: Runs, tracer: Sequence[str], name: str, *arguments: str, cpu_ms: float = 0) -> str:
    program = runs.build / "tests/programs/gcc-O2-none" / name
    return subprocess.run([*tracer, str(program), *arguments], check=True, text=True,
                          capture_output=True, env=os.environ | {"CPU_MS": f"{cpu_ms:.0f}"}).stdout


def trace(runs: Runs, scale: float, *command: str) -> tuple[list[int], Any]:
    """The threads' ids in the program's order, and the JSON report's `sharing`."""
    output = run(runs, runs.memtrace("--"), *command, cpu_ms=2000 * scale)
    report = subprocess.check_output(
        [runs.build / "memtrace", "report", "--format", "json", runs.profile])
    return list(map(int, output.split())), json.loads(report)["processes"][0]["sharing"]


def total(sharing: Any, *kinds: str) -> int:
    return sum(pair[f"{kind}_samples"] for pair in sharing["pairs"] for kind in kinds)


def false_shares(way: str, limit: float | None, runs: Runs, rounds: int,
                 scale: float) -> Iterator[Row]:
    for kind in ("atomic", "plain"):
        for share in SHARES:
            _, sharing = trace(runs, scale, "sharing", f"{kind}_{way}", str(share))
            found = total(sharing, "false") / total(sharing, "true", "false")
            yield Row(f"{kind} {way}, false share {share:.1f}: found {found:.2f}, off by",
                      100 * abs(found - share), "%", limit)


def shapes(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    for name, is_linked in SHAPES.items():
        tids, sharing = trace(runs, scale, "sharing", name)
        found = {(pair["tid_a"], pair["tid_b"]) for pair in sharing["pairs"]}
        linked = {(a, b) for a in tids for b in tids
                  if a < b and is_linked(tids.index(a), tids.index(b))}
        yield Row(f"{name} of 8 threads, {len(linked)} pairs: missing or extra",
                  len(found ^ linked), "", 0)


def classics(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    for name, culprit in CLASSICS.items():
        _, sharing = trace(runs, scale, "sharing_classics", name)
        ranked = sorted(sharing["objects"], key=lambda shared: -int(shared["false"]))
        place = [shared["name"].startswith(culprit) for shared in ranked].index(True) + 1
        yield Row(f"{name}: rank of {culprit}", place, "", 1)
        _, sharing = trace(runs, scale, "sharing_padded", name)
        yield Row("  samples of sharing once padded", total(sharing, "true", "false"), "", 0)


def sweep_seconds(runs: Runs, tracer: Sequence[str], sweeps: int) -> float:
    start = time.monotonic()
    run(runs, tracer, "sharing", "timed_halves", str(sweeps))
    return time.monotonic() - start


def slowdown(name: str, workload: Callable[[Runs, Sequence[str], int], float], trial: int,
             runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    """Of a run of 10 s, with memtrace's start and end. `trial` is the work of about a second."""
    seconds = partial(workload, runs)
    seconds([], 0)  # fills the page cache
    start_up = seconds([], 0)
    work = max(1, round(trial * (10 * scale - start_up) / (seconds([], trial) - start_up)))
    traced = runs.memtrace("--collect", "sharing", "--")
    times = take_turns(rounds, {"untraced": partial(seconds, [], work),
                                "traced": partial(seconds, traced, work)})
    yield Row(f"{name}, untraced", statistics.median(times["untraced"]), " s")
    yield Row("  --collect sharing / untraced", ratio(times, "traced", "untraced"), "x", 1.05)


BENCHMARKS = {
    "sharing-phases": partial(false_shares, "phases", 5),
    # Samples measure time. Here the share that is set is one of writes, whose costs differ.
    "sharing-mix": partial(false_shares, "mix", None),
    "sharing-shapes": shapes,
    "sharing-classics": classics,
    "sharing-sweeps": partial(slowdown, "two threads sweeping an array", sweep_seconds, 10000),
    "sharing-lammps": partial(slowdown, "LAMMPS, 2 ranks", Runs.lammps_seconds, 1000),
}

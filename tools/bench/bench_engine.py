"""The cost of a probed call, and of tracing a whole MPI job."""

import statistics
from collections.abc import Callable, Iterator

from rows import Row, ratio, take_turns
from runs import Runs

# Stepping is "dear" where the classic attach costs this many floors, as it does under KVM.
DEAR_STEPPING = 4.8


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
    yield Row("    against the closer aim", ratio(times, "memtrace", "floor"), "x", 1.25)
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
    steps = runs.lammps_steps(10 * scale)
    times = take_turns(rounds, {
        "untraced": lambda: runs.lammps_seconds([], steps),
        "start to report": lambda: runs.lammps_seconds(runs.memtrace("--"), steps),
    })
    for name, values in times.items():
        yield Row(f"LAMMPS, 2 ranks, {steps} steps, {name}", statistics.median(values), " s")
    yield Row("  memtrace / untraced", ratio(times, "start to report", "untraced"), "x", 1.10)


BENCHMARKS = {"pair": pair_cost, "losses": losses, "lammps": lammps}

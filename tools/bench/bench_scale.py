"""memtrace's own costs: at the start, with many processes or blocks, and over a long attach."""

import contextlib
import statistics
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from cgroups import memory_cgroup
from rows import MIB, Row, ratio, take_turns
from runs import Runs

PROCESSES = 64
LONG_ATTACH_SECONDS = 600


def start(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    def attach() -> float:
        with runs.talking(runs.pairs(1, 1)) as target:
            began = time.monotonic()
            with runs.attached(target.pid):
                return time.monotonic() - began

    times = take_turns(2 * rounds, {"launch": lambda: runs.seconds(runs.memtrace("--", "true")),
                                    "attach": attach})
    yield Row("memtrace -- true", statistics.median(times["launch"]), " s", 0.3)
    yield Row("attach, until the probes are in place", statistics.median(times["attach"]), " s",
              0.5)


def consumer(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    pairs = int(500_000 * scale)

    def record_ns() -> float:
        with runs.talking(runs.pairs(1, pairs)) as target:
            with runs.attached(target.pid, "--exact", "--collect", "heap") as memtrace:
                assert target.stdin and target.stdout
                before = cpu_ns(memtrace.pid)
                target.stdin.write(b"\n")
                target.stdout.readline()
                return (cpu_ns(memtrace.pid) - before) / (2 * pairs)

    yield Row("memtrace's CPU time for a record",
              statistics.median(record_ns() for _ in range(rounds)), " ns", 100)


def cpu_ns(pid: int) -> int:
    return sum(int((task / "schedstat").read_text().split()[0])
               for task in Path(f"/proc/{pid}/task").iterdir())


@contextlib.contextmanager
def idle_neighbours(runs: Runs, commands: Sequence[Sequence[str]]) -> Iterator[None]:
    with contextlib.ExitStack() as stack:
        for command in commands:
            stack.enter_context(runs.talking(command))
        yield


def as_rank(runs: Runs, rank: int, *command: str) -> list[str]:
    return ["env", f"PMI_RANK={rank}", *runs.memtrace("--quiet", "--", *command)]


def many(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    """One process works and the others wait: each hit visits the probes of them all."""
    pairs = int(50_000 * scale)

    def under_one(count: int) -> float:
        script = (f'for i in $(seq {count - 1}); do sleep 60 & all="$all $!"; done; sleep 1; "$@";'
                  '[ -z "$all" ] || kill $all')
        return runs.pair_ns(runs.memtrace("--", "sh", "-c", script, "sh"), 1, pairs)

    times = take_turns(min(rounds, 3), {"1": lambda: under_one(1),
                                        "one": lambda: under_one(PROCESSES)})
    with memory_cgroup() as cgroup, idle_neighbours(runs, [
            [*cgroup.prefix, *as_rank(runs, rank, *runs.pairs(1, 1))]
            for rank in range(1, PROCESSES)]):
        times["each"] = [runs.pair_ns(as_rank(runs, 0), 1, pairs) for _ in times["1"]]
        fixed_bytes = cgroup.current_bytes() / (PROCESSES - 1)
    yield Row("malloc/free pair, 1 process traced", statistics.median(times["1"]) / 1000, " us")
    yield Row(f"  with {PROCESSES} under one memtrace", ratio(times, "one", "1"), "x")
    yield Row(f"  with {PROCESSES} under one each", ratio(times, "each", "1"), "x")
    yield Row("  memory of each of those, with its broker", fixed_bytes / MIB, " MiB", 32)


def hoard(runs: Runs, blocks: int, size: int) -> tuple[int, int, float]:
    """Attaches to a list as it grows: the bytes it adds to memtrace, at most too, and the pause."""
    command = [str(runs.build / "tools/bench/hoard"), str(blocks), str(size)]
    with memory_cgroup() as cgroup, runs.talking(command) as target:
        with runs.attached(target.pid, "--exact", "--max-pause", "1min", under=cgroup.prefix):
            assert target.stdin and target.stdout
            before = cgroup.current_bytes()
            target.stdin.write(b"\n")
            target.stdout.readline()
            added = cgroup.current_bytes() - before
        most = cgroup.peak_bytes() - before
    heap = runs.report()["processes"][0]["heap"]
    if heap["live_blocks"] < blocks or heap["lost_bytes"] != 0:
        raise SystemExit("memtrace did not find the whole list reachable")
    return added, most, heap["scan_pause_ns"] / 1e9


def blocks(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    count = int(10_000_000 * scale)
    added, most, _ = hoard(runs, count, 32)
    yield Row(f"memtrace's memory for each of {count:,} blocks", added / count, " B", 64)
    yield Row("  at most, during the leak scan", most / count, " B")


def scan(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    size = 1024
    count = int(scale * 1024 * MIB / size)
    pauses = [hoard(runs, count, size)[2] / scale for _ in range(min(rounds, 3))]
    yield Row("leak scan's pause for a GiB of heap", statistics.median(pauses), " s", 1)


def long_attach(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    """redis-server under a steady load on a fixed set of keys."""
    socket, seconds = str(runs.scratch / "redis"), LONG_ATTACH_SECONDS * scale
    server = subprocess.Popen(["redis-server", "--port", "0", "--unixsocket", socket, "--save", ""],
                              stdout=subprocess.DEVNULL, cwd=runs.scratch)
    load = ["redis-benchmark", "-s", socket, "-q", "-n", "3000", "-r", "2000", "-t", "set,get"]
    try:
        while not Path(socket).exists():
            time.sleep(0.1)
        levels = []
        with memory_cgroup() as cgroup, runs.attached(server.pid, "--exact", under=cgroup.prefix):
            end = time.monotonic() + seconds
            while time.monotonic() < end:
                runs.output(load)
                time.sleep(1)
                levels.append(cgroup.current_bytes())
    finally:
        server.kill()
        server.wait()
    fifth = len(levels) // 5
    early, late = (statistics.median(part) for part in (levels[fifth:2 * fifth], levels[-fifth:]))
    allocations = runs.report()["processes"][0]["heap"]["allocations"]
    yield Row(f"attach of {seconds:.0f} s, {allocations:,} blocks: memory", late / MIB, " MiB")
    yield Row("  last fifth / second fifth", late / early, "x", 1.05)


BENCHMARKS = {"start": start, "consumer": consumer, "many": many, "blocks": blocks, "scan": scan,
              "long-attach": long_attach}

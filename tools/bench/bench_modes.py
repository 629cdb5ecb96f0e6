"""Each of memtrace's modes against its peers, from the start to a finished report."""

import functools
import shlex
import shutil
import statistics
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from cgroups import memory_cgroup
from rows import MIB, Row
from runs import Runs
from workloads import WORKLOADS, Workload

# A contender that has taken this long, over all its rounds, sits out the rest.
ENOUGH_SECONDS = 10
PROFILE = "out/profile"
MODES: dict[str, list[str]] = {
    "pages": ["--collect", "pages"], "sample": ["--collect", "heap", "--sample"],
    "exact": ["--collect", "heap"], "default": []}
TARGETS = {"pages": 1.02, "sample": 1.10}


@dataclass
class Result:
    seconds: float
    memory_bytes: int
    file_bytes: int
    own_seconds: float | None  # from the program's start to its end, where memtrace traced it


def contenders(runs: Runs, workload: Workload) -> dict[str, str]:
    """Shell commands, each of which leaves its files in `out`."""
    launcher, command = shlex.join(workload.launcher), shlex.join(workload.command)

    def peer(wrapper: str, reader: str) -> str:
        """These trace one process, so the launcher starts one for each rank."""
        return (f"{launcher} sh -c {shlex.quote(f'exec {wrapper} {command}')} && "
                f"for file in out/*; do {reader} $file; done")

    memtrace = shlex.join([str(runs.build / "memtrace"), "-o", PROFILE])
    return {
        "native": f"{launcher} {command}",
        **{mode: f"{memtrace} {shlex.join(options)} -- {launcher} {command}"
           for mode, options in MODES.items()},
        "classic": f"{launcher} {shlex.join(runs.empty_probes('classic'))} {command}",
        "heaptrack": peer("heaptrack -o out/$$", "heaptrack_print"),
        "massif": peer("valgrind -q --tool=massif --massif-out-file=out/$$", "ms_print"),
        "jemalloc": peer("env LD_PRELOAD=libjemalloc.so.2 "
                         "MALLOC_CONF=prof:true,prof_final:true,prof_prefix:out/j",
                         f"jeprof --text {shutil.which(workload.command[0])}"),
    }


def own_seconds(runs: Runs) -> float:
    query = "SELECT (max(end_ns) - min(start_ns)) / 1e9 FROM process"
    return float(runs.output(["sqlite3", "-init", "/dev/null", PROFILE, query]))


def run_once(runs: Runs, script: str) -> Result:
    out = runs.scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    out.mkdir()
    with memory_cgroup() as cgroup:
        seconds = runs.seconds([*cgroup.prefix, "sh", "-c", script])
        return Result(seconds, cgroup.peak_bytes(),
                      sum(file.stat().st_size for file in out.iterdir()),
                      own_seconds(runs) if (runs.scratch / PROFILE).exists() else None)


def peak_by_function(report: Any) -> dict[str, int]:
    """Of the process with the highest peak, by the allocator's caller."""
    heap = max((process["heap"] for process in report["processes"]),
               key=lambda heap: int(heap["peak_bytes"]))
    sums: dict[str, int] = {}
    for site in heap["sites"]:
        if site["kind"] == "heap":
            name = str([(frame["function"], frame["object"]) for frame in site["stack"][:1]])
            sums[name] = sums.get(name, 0) + site["peak_bytes"]
    return sums


def sampling_error(exact: dict[str, int], sampled: dict[str, int]) -> float:
    """The worst, in percent, among those that hold a tenth of the peak or more."""
    top = [name for name, held in exact.items() if held >= sum(exact.values()) / 10]
    return max((100 * abs(sampled.get(name, 0) / exact[name] - 1) for name in top), default=0)


def median_ratio(results: Sequence[Result], bases: Sequence[Result]) -> float:
    return statistics.median(a.seconds / b.seconds for a, b in zip(results, bases))


def compare(name: str, size: int, runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    scripts = contenders(runs, WORKLOADS[name](runs, size * scale))
    results: dict[str, list[Result]] = {contender: [] for contender in scripts}
    peaks: dict[str, dict[str, int]] = {}
    run_once(runs, scripts["native"])  # fills the page cache
    for _ in range(rounds):
        for contender, script in scripts.items():
            spent = sum(result.seconds for result in results[contender])
            if spent < ENOUGH_SECONDS or contender in ("native", *TARGETS):
                results[contender].append(run_once(runs, script))
                if contender in ("exact", "sample") and contender not in peaks:
                    peaks[contender] = peak_by_function(runs.report(runs.scratch / PROFILE))

    native = results.pop("native")
    own_memory = statistics.median(result.memory_bytes for result in native)
    has_targets = size > 1 and name != "pairs"
    yield Row(f"{name} at {size}x, native",
              statistics.median(result.seconds for result in native), " s")
    for contender, found in results.items():
        memory = statistics.median(result.memory_bytes for result in found) - own_memory
        file = statistics.median(result.file_bytes for result in found)
        yield Row(f"  {contender:<10}{memory / MIB:5.0f} MiB, file {file / MIB:6.2f} MiB, "
                  f"{len(found)} runs", median_ratio(found, native), "x",
                  TARGETS.get(contender) if has_targets else None)
        if contender in TARGETS:
            yield Row("    without memtrace's own start and end", statistics.median(
                (result.own_seconds or 0) / base.seconds for result, base in zip(found, native)),
                "x")
    yield Row("  sample / heaptrack", median_ratio(results["sample"], results["heaptrack"]), "x", 1)
    if has_targets:
        yield Row("  sample's worst error among the top sites",
                  sampling_error(peaks["exact"], peaks["sample"]), "%", 10)


BENCHMARKS = {f"{name}-{size}x": functools.partial(compare, name, size)
              for name in WORKLOADS for size in (1, 10)}

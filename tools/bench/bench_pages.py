"""What a fault costs with --collect pages, and how near its sites come to what they touched."""

import json
import statistics
import subprocess
from collections.abc import Iterator, Sequence

from rows import MIB, Row, take_turns
from runs import Runs

PAGE = 4096

# For each scenario of tests/programs/pages.c, the MiB that its functions keep.
KNOWN = {"two_sites": {"kept": 48, "also_kept": 16}, "in_step": {"kept": 128, "also_kept": 128},
         "releases": {"advised": 8, "shrunk": 8, "trimmed": 8}, "leak_under_churn": {"kept": 64},
         "by_the_kernel": {"populated": 16, "read_into": 16}, "threads": {"kept": 64}}


def tracer(runs: Runs) -> list[str]:
    return runs.memtrace("-q", "--collect", "pages", "--")


def own_seconds(runs: Runs, prefix: Sequence[str], command: Sequence[str]) -> float:
    """The command's wall time as a shell around it takes it, without memtrace's start and end."""
    timed = ["bash", "-c", 'TIMEFORMAT=%3R; time "$@" >/dev/null', "bash", *command]
    run = subprocess.run([*prefix, *timed], cwd=runs.scratch, capture_output=True, text=True,
                         check=True)
    return float(run.stderr.split()[-1].replace(",", "."))


def fault_cost(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    command = [str(runs.build / "tests/programs/gcc-O2-none/pages"), "leak_under_churn"]
    faults = 5 * 64 * MIB // PAGE
    times = take_turns(rounds, {"untraced": lambda: own_seconds(runs, [], command),
                                "pages": lambda: own_seconds(runs, tracer(runs), command)})
    for name, values in times.items():
        yield Row(f"a page touched and released, {name}",
                  statistics.median(values) / faults * 1e6, " us")


def errors(runs: Runs, scenario: str) -> Iterator[float]:
    program = runs.build / "tests/programs/gcc-O2-none/pages"
    subprocess.run([*tracer(runs), str(program), scenario], check=True)
    report = subprocess.check_output([runs.build / "memtrace", "report", "--format", "json",
                                      runs.profile])
    sites = json.loads(report)["processes"][0]["pages"]["sites"]
    for function, mebibytes in KNOWN[scenario].items():
        found = sum(site["touched_bytes"] for site in sites
                    if any(frame["function"] == function for frame in site["stack"]))
        yield abs(found / MIB / mebibytes - 1) * 100


def accuracy(runs: Runs, rounds: int, scale: float) -> Iterator[Row]:
    for scenario in KNOWN:
        worst = max(error for _ in range(rounds) for error in errors(runs, scenario))
        yield Row(f"worst error of a site's bytes, {scenario}", worst, "%", 10)


BENCHMARKS = {"pages-fault": fault_cost, "pages-accuracy": accuracy}

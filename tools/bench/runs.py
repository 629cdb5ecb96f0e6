"""Runs the benchmarks' workloads, alone or under a tracer, and takes their figures."""

import contextlib
import json
import re
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from subprocess import PIPE
from typing import Any

MELT = Path("/usr/share/lammps/examples/melt/in.melt")
MPIRUN = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-np", "2"]


class Runs:
    def __init__(self, build: Path, scratch: Path) -> None:
        self.build = build
        self.scratch = scratch
        self.profile = scratch / "bench.memtrace"

    def memtrace(self, *arguments: str) -> list[str]:
        return [str(self.build / "memtrace"), "-o", str(self.profile), *arguments]

    def empty_probes(self, placement: str) -> list[str]:
        return [str(self.build / "tools/bench/empty_probes"), placement]

    def pairs(self, threads: int, pairs: int) -> list[str]:
        return [str(self.build / "tools/bench/pairs"), str(threads), str(pairs)]

    def output(self, command: Sequence[str]) -> str:
        run = subprocess.run(command, input="\n", capture_output=True, text=True, cwd=self.scratch)
        if run.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{run.stdout}{run.stderr}")
        return run.stdout

    def pair_ns(self, tracer: Sequence[str], threads: int, pairs: int) -> float:
        return float(self.output([*tracer, *self.pairs(threads, pairs)]).split()[-1])

    @contextlib.contextmanager
    def talking(self, command: Sequence[str]) -> Iterator[subprocess.Popen[bytes]]:
        """Starts a program that says when it is ready, and then waits for a line."""
        with subprocess.Popen(command, stdin=PIPE, stdout=PIPE, bufsize=0) as target:
            assert target.stdout
            target.stdout.readline()
            yield target

    @contextlib.contextmanager
    def attached(self, pid: int, *options: str,
                 under: Sequence[str] = ()) -> Iterator[subprocess.Popen[bytes]]:
        """From when the probes are in place."""
        with subprocess.Popen([*under, *self.memtrace(*options, "-p", str(pid))],
                              stderr=PIPE) as memtrace:
            assert memtrace.stderr
            greeting = memtrace.stderr.readline()
            try:
                yield memtrace
            finally:
                memtrace.send_signal(signal.SIGINT)
                rest = memtrace.stderr.read()
        if memtrace.returncode:
            raise SystemExit(f"the attach failed:\n{(greeting + rest).decode()}")

    def pairs_attached(self, threads: int, pairs: int) -> None:
        with self.talking(self.pairs(threads, pairs)) as target:
            with self.attached(target.pid, "--exact"):
                target.communicate(b"\n")

    def report(self, *profiles: Path) -> Any:
        """The JSON report, by default of the last trace."""
        return json.loads(self.output([str(self.build / "memtrace"), "report", "--format", "json",
                                       *map(str, profiles or [self.profile])]))

    def lost_records(self, allocations: int) -> int:
        """Of the last trace. A run that saw too little must not pass for a cheap or whole one."""
        report = self.report()
        lost: int = report["lost_records"]
        seen = sum(process["heap"]["allocations"] for process in report["processes"])
        if seen + lost < allocations:
            raise SystemExit(f"memtrace accounts for {seen + lost} of {allocations} allocations")
        return lost

    def seconds(self, command: Sequence[str]) -> float:
        start = time.monotonic()
        self.output(command)
        return time.monotonic() - start

    def lammps(self, steps: int) -> list[str]:
        script = self.scratch / "in.melt"
        script.write_text(re.sub(r"(?m)^run\s.*", f"run {steps}", MELT.read_text()))
        return ["lmp", "-in", str(script), "-log", "none"]

    def lammps_seconds(self, tracer: Sequence[str], steps: int) -> float:
        return self.seconds([*tracer, *MPIRUN, *self.lammps(steps)])

    def lammps_steps(self, seconds: float) -> int:
        """How many make an untraced run last that long."""
        trial_steps = 1000
        self.lammps_seconds([], 0)  # fills the page cache
        start_up = self.lammps_seconds([], 0)
        per_step = (self.lammps_seconds([], trial_steps) - start_up) / trial_steps
        return max(1, round((seconds - start_up) / per_step))

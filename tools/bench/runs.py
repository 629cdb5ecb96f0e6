"""Runs the benchmarks' workloads, alone or under a tracer, and takes their figures."""

import json
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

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

    def _pairs(self, threads: int, pairs: int) -> list[str]:
        return [str(self.build / "tools/bench/pairs"), str(threads), str(pairs)]

    def output(self, command: Sequence[str]) -> str:
        run = subprocess.run(command, input="\n", capture_output=True, text=True, cwd=self.scratch)
        if run.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{run.stdout}{run.stderr}")
        return run.stdout

    def pair_ns(self, tracer: Sequence[str], threads: int, pairs: int) -> float:
        return float(self.output([*tracer, *self._pairs(threads, pairs)]).split()[-1])

    def pairs_attached(self, threads: int, pairs: int) -> None:
        pipe = subprocess.PIPE
        with subprocess.Popen(self._pairs(threads, pairs), stdin=pipe, stdout=pipe) as target:
            assert target.stdout
            target.stdout.readline()
            with subprocess.Popen(self.memtrace("-p", str(target.pid)), stderr=pipe) as memtrace:
                assert memtrace.stderr
                greeting = memtrace.stderr.readline()
                target.communicate(b"\n")
                rest = memtrace.stderr.read()
        if memtrace.returncode:
            raise SystemExit(f"the attach failed:\n{(greeting + rest).decode()}")

    def lost_records(self, allocations: int) -> int:
        """Of the last trace. A run that saw too little must not pass for a cheap or whole one."""
        report = json.loads(self.output(
            [str(self.build / "memtrace"), "report", "--format", "json", str(self.profile)]))
        lost: int = report["lost_records"]
        seen = sum(process["heap"]["allocations"] for process in report["processes"])
        if seen + lost < allocations:
            raise SystemExit(f"memtrace accounts for {seen + lost} of {allocations} allocations")
        return lost

    def lammps_seconds(self, tracer: Sequence[str], steps: int) -> float:
        script = self.scratch / "in.melt"
        script.write_text(re.sub(r"(?m)^run\s.*", f"run {steps}", MELT.read_text()))
        start = time.monotonic()
        self.output([*tracer, *MPIRUN, "lmp", "-in", str(script), "-log", "none"])
        return time.monotonic() - start

    def lammps_steps(self, seconds: float) -> int:
        """How many make an untraced run last that long."""
        trial_steps = 1000
        self.lammps_seconds([], 0)  # fills the page cache
        start_up = self.lammps_seconds([], 0)
        per_step = (self.lammps_seconds([], trial_steps) - start_up) / trial_steps
        return max(1, round((seconds - start_up) / per_step))

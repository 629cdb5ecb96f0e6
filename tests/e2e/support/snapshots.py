"""Takes snapshots, and reads metrics as Prometheus does."""

import re
import signal
import subprocess
from pathlib import Path

from support.host import breakpoints_in, wait_until
from support.profile import Profile
from support.tree import MEMTRACE, program

GROWER = [program("pages"), "grows"]
# Whatever a snapshot picks for itself is then the test's own.
OWN_PIDS = ["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"]


def as_host(name):
    return ["unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name]


def snapshot_command(*options, folder="snapshots", duration="50ms"):
    return [MEMTRACE, "snapshot", "-o", folder, "--duration", duration, *options]


def snapshot(tracer, *options, under=(), status=0, **settings):
    """`options` must name pids, unless `under` enters a PID namespace."""
    return tracer.spawn(*under, *snapshot_command(*options, **settings)).finish(status)


def files(tracer, folder="snapshots"):
    return sorted((tracer.directory / folder).glob("*.memtrace"))


def start_tracing(tracer, target, *options):
    """Returns once the trace has begun, which goes on until a signal."""
    memtrace = tracer.spawn(*snapshot_command("-p", target.pid, *options, duration="100s"))
    wait_until(lambda: breakpoints_in(target.pid))
    # The probes are placed just before the samplers, and it polls only after both.
    wait_until(lambda: "poll" in Path(f"/proc/{memtrace.pid}/wchan").read_text())
    return memtrace


def end_tracing(tracer, memtrace):
    memtrace.signal(signal.SIGTERM)
    assert (memtrace.finish().stdout, memtrace.stderr) == ("", "")
    return Profile(*files(tracer))


def check_metrics(text):
    """Returns (name, labels, value) for each line, once promtool has found no fault."""
    verdict = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                             capture_output=True)
    assert (verdict.returncode, verdict.stdout + verdict.stderr) == (0, "")
    lines = re.findall(r"(?m)^(\w+)\{(.*)\} (\S+)$", text)
    assert len({line[:2] for line in lines}) == len(lines)
    return [(name, dict(re.findall(r'(\w+)="((?:[^"\\]|\\.)*)"', labels)), float(value))
            for name, labels, value in lines]
